/* Splits the kernel's resident figure. Each part is measured by address, but for the line between
 * live and free heap: nmt knows how many bytes are live, and not in which pages. */
#include "base/compiler.h"
#include "report/files.h"
#include "report/format/grid.h"
#include "report/format/json_values.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report_options.h"
#include "resident/pieces.h"

#include <stdlib.h>

enum {
    GLIBC_MMAP_THRESHOLD = 128 << 10, /* smaller blocks never get a mapping of their own */
    SHOWN_OWNERS = 4,
};

/* The parts are the owners, with the live heap taken out of the allocator and the unknown. */
enum {
    LIVE_HEAP = CLI_OWNERS,
    PARTS,
};

static const struct {
    int part;
    const char *key, *title;
    bool itemised;
} parts[PARTS] = {
    {LIVE_HEAP, "live_heap", "Live heap", false},
    {CLI_OWNER_ALLOCATOR, "allocator", "Held by the allocator: free blocks, headers, padding",
     false},
    {CLI_OWNER_REGION, "regions", "Mapped regions", true},
    {CLI_OWNER_STACK, "thread_stacks", "Thread stacks", false},
    {CLI_OWNER_FILE, "files", "Files and code", true},
    {CLI_OWNER_NMT, "nmt", "nmt itself", false},
    {CLI_OWNER_UNKNOWN, "remainder", "Remainder: anonymous memory of unknown origin", false},
};

struct split {
    int64_t resident[PARTS], total, swapped;
    int64_t absent_heap; /* live, but not resident */
};

/* The live bytes that glibc may have put into mappings of their own. */
static int64_t bytes_in_large_blocks(const struct nmt_snapshot *snapshot)
{
    const char *allocator = basename(snapshot->process.allocator);
    if (*allocator != '\0' && !nmt_has_prefix(allocator, "libc.so"))
        return 0;
    int64_t bytes = 0;
    NMT_EACH (site, snapshot->sites) {
        int64_t live = site->values[NMT_METRIC_LIVE_BYTES];
        if (site->stack == NMT_EMPTY_STACK ||
            live / GLIBC_MMAP_THRESHOLD >= site->values[NMT_METRIC_LIVE_BLOCKS])
            bytes += live;
    }
    return snapshot->sites.count > 0
               ? bytes
               : snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BYTES];
}

/* writable is each owner's size. Large blocks come first: untouched ones are common, and would
 * otherwise hide as much free memory in the allocator's own mappings. */
static void take_out_live_heap(struct split *split, const int64_t *writable,
                               const struct nmt_snapshot *snapshot)
{
    int64_t live = snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BYTES];
    int64_t large = bytes_in_large_blocks(snapshot), unknown = writable[CLI_OWNER_UNKNOWN];
    int64_t outside = NMT_MAX(large, live - writable[CLI_OWNER_ALLOCATOR]);
    outside = NMT_MAX(NMT_MIN(NMT_MIN(outside, live), unknown), 0);
    /* What the blocks leave of the unknown mappings is taken to be as resident as they are. */
    double density = unknown > 0 ? (double)split->resident[CLI_OWNER_UNKNOWN] / (double)unknown : 0;
    int64_t from_unknown = (int64_t)((double)outside * density);
    int64_t from_allocator = NMT_MIN(live - outside, split->resident[CLI_OWNER_ALLOCATOR]);
    split->resident[CLI_OWNER_UNKNOWN] -= from_unknown;
    split->resident[CLI_OWNER_ALLOCATOR] -= from_allocator;
    split->resident[LIVE_HEAP] = from_unknown + from_allocator;
    split->absent_heap = live - split->resident[LIVE_HEAP];
}

static struct split split_resident(const struct cli_survey *survey)
{
    struct split split = {0};
    int64_t writable[CLI_OWNERS] = {0};
    NMT_EACH (piece, survey->pieces) {
        split.resident[piece->owner] += piece->resident_bytes;
        if (piece->mapping->permissions[1] == 'w')
            writable[piece->owner] += (int64_t)(piece->end - piece->start);
    }
    NMT_EACH (mapping, survey->mappings.all) {
        split.total += mapping->resident_bytes;
        split.swapped += mapping->swapped_bytes;
    }
    take_out_live_heap(&split, writable, survey->snapshot);
    return split;
}

/* The resident bytes of one owner's pieces by name, in the first metric of each row. */
static struct nmt_ranking itemise(struct cli_survey *survey, enum cli_owner owner)
{
    struct nmt_page *page = &survey->page;
    struct nmt_name_list names = {0};
    struct nmt_row *rows = nmt_page_zeroed(page, survey->pieces.count, sizeof *rows);
    NMT_EACH (piece, survey->pieces) {
        if (piece->owner != owner || rows == NULL)
            continue;
        struct nmt_row *row = &rows[nmt_name_number(page, &names, piece->name)];
        row->name = piece->name;
        row->values[0] += piece->resident_bytes;
    }
    struct nmt_ranking ranking =
        nmt_rank(page, (struct nmt_rows){rows, names.all.count}, 0, NMT_BY_METRIC);
    nmt_name_list_free(&names);
    return ranking;
}

static void add_line(struct nmt_grid *grid, int64_t bytes, bool is_part, const char *name)
{
    nmt_grid_number(grid, is_part ? bytes : NMT_BLANK);
    nmt_grid_number(grid, is_part ? bytes : NMT_BLANK);
    nmt_grid_text(grid, is_part ? name
                                : nmt_page_text(grid->page, "%12s  %s",
                                                nmt_page_bytes(grid->page, bytes).text, name));
}

static void add_items(struct nmt_grid *grid, struct nmt_ranking items)
{
    size_t shown = NMT_MIN(items.count, SHOWN_OWNERS);
    for (size_t i = 0; i < shown; i++)
        add_line(grid, items.at[i].value, false, items.at[i].row->name);
    if (shown < items.count)
        add_line(grid, nmt_ranking_rest(items, shown).values[0], false,
                 nmt_page_text(grid->page, "(%zu more)", items.count - shown));
}

static void print_caveats(struct nmt_page *page, const struct split *split)
{
    uint32_t flags = page->snapshot->process.flags;
    if (split->absent_heap > split->total / 50)
        nmt_page_paragraph(
            page, NMT_STYLE_WARNING, "Note",
            nmt_page_text(page, "%s of live heap is not resident: never touched, or swapped out.",
                          nmt_page_bytes(page, split->absent_heap).text));
    if (!(flags & NMT_LEDGER_PRELOADED) || (flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN)))
        nmt_page_paragraph(
            page, NMT_STYLE_WARNING, "Note",
            "Blocks that nmt does not track count as held by the allocator, or in the remainder.");
    nmt_text_notes(page);
}

static void print_text(struct cli_survey *survey, const struct split *split)
{
    struct nmt_page *page = &survey->page;
    nmt_text_title(page);
    nmt_page_paragraph(page, NMT_STYLE_BOLD, "Kernel",
                       nmt_page_text(page, "%s resident, %s swapped out",
                                     nmt_page_bytes(page, split->total).text,
                                     nmt_page_bytes(page, split->swapped).text));
    print_caveats(page, split);
    struct nmt_grid grid = {page, .whole = split->total,
                            .columns = {{"Resident", NMT_COLUMN_BYTES, false},
                                        {"", NMT_COLUMN_SHARE, false},
                                        {"Part", NMT_COLUMN_NAME, false}}};
    for (size_t i = 0; i < PARTS; i++) {
        add_line(&grid, split->resident[parts[i].part], true, parts[i].title);
        if (parts[i].itemised)
            add_items(&grid, itemise(survey, parts[i].part));
    }
    nmt_grid_print(&grid);
}

static void print_json(struct cli_survey *survey, const struct split *split)
{
    struct nmt_page *page = &survey->page;
    json_t *object = json_pack("{sI sI}", "resident_bytes", (json_int_t)split->total,
                               "swapped_bytes", (json_int_t)split->swapped);
    for (size_t i = 0; i < PARTS; i++) {
        nmt_json_set(page, object, nmt_page_text(page, "%s_bytes", parts[i].key),
                     json_integer(split->resident[parts[i].part]));
        if (!parts[i].itemised)
            continue;
        struct nmt_ranking items = itemise(survey, parts[i].part);
        json_t *by_name = json_object();
        NMT_EACH (item, items)
            nmt_json_set(page, by_name, item->row->name, json_integer(item->value));
        nmt_json_set(page, object, parts[i].key, by_name);
    }
    cli_survey_print_json(survey, object);
}

static int rss(char **operands)
{
    struct cli_survey survey;
    cli_survey_begin(&survey, operands[0]);
    struct split split = split_resident(&survey);
    (survey.options.format == NMT_FORMAT_JSON ? print_json : print_text)(&survey, &split);
    cli_survey_end(&survey);
    return EXIT_SUCCESS;
}

const struct cli_command rss_command = {
    .name = "rss",
    .operands = "PID",
    .summary = "explain a process's resident memory",
    .description =
        "Splits the kernel's resident figure for a running process into live heap, what\n"
        "the allocator holds beyond it, regions by owner, thread stacks, files and code,\n"
        "nmt itself, and a remainder. `nmt map` shows the same by address.\n",
    .examples = "nmt rss 4242\n"
                "nmt rss 4242 --format json | jq .allocator_bytes\n",
    .options = {cli_survey_options, cli_scale_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = rss,
};
