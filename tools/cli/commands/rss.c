/* Splits the kernel's resident figure into parts that add up to it. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report_options.h"
#include "resident/heap.h"

#include <math.h>

enum {
    SHOWN_ITEMS = 4,
    SHOWN_STACKS = 6,
    STACK_COLUMNS = 80,
    NOTABLE_SHARE = 50, /* less than one part in so many of the total is not worth a word */
};

/* The parts are the owners, and the live heap. */
enum {
    LIVE_HEAP = CLI_OWNERS,
    PARTS,
};

static const struct {
    int part;
    const char *key, *title;
    const char *untracked_title; /* NULL if the kernel alone cannot show it */
    bool itemised;
} parts[PARTS] = {
    {LIVE_HEAP, "live_heap", "Live heap", NULL, false},
    {CLI_OWNER_ALLOCATOR, "allocator", "Held by the allocator: free blocks, headers, padding",
     "The brk heap and glibc's arenas: live and free blocks", false},
    {CLI_OWNER_REGION, "regions", "Mapped regions", "Shared memory", true},
    {CLI_OWNER_STACK, "thread_stacks", "Thread stacks", "Thread stacks", false},
    {CLI_OWNER_FILE, "files", "Files and code", "Files and code", true},
    {CLI_OWNER_NMT, "nmt", "nmt itself", NULL, false},
    {CLI_OWNER_UNKNOWN, "remainder", "Remainder: anonymous memory of unknown origin",
     "Other anonymous memory: large blocks, other allocators, mappings", false},
};

struct split {
    int64_t resident[PARTS], total, swapped, hugetlb, static_data;
    struct cli_heap heap;
    int64_t empty_pages; /* the allocator's, with no live block */
};

static struct split split_resident(struct cli_survey *survey)
{
    struct split split = {0};
    if (survey->is_tracked)
        split.heap = cli_take_out_heap(survey);
    NMT_EACH (piece, survey->pieces) {
        split.resident[piece->owner] += piece->resident_bytes;
        if (piece->owner == CLI_OWNER_FILE && piece->is_static_data)
            split.static_data += piece->resident_bytes;
    }
    split.empty_pages = split.resident[CLI_OWNER_ALLOCATOR];
    split.resident[CLI_OWNER_ALLOCATOR] += split.heap.pinned_bytes + split.heap.slack_bytes;
    split.resident[LIVE_HEAP] = split.heap.live_bytes;
    NMT_EACH (mapping, survey->mappings.all) {
        split.total += mapping->resident_bytes;
        split.swapped += mapping->swapped_bytes;
        split.hugetlb += mapping->hugetlb_bytes;
    }
    return split;
}

static void add_caveats(struct cli_survey *survey, const struct split *split)
{
    struct nmt_snapshot *snapshot = survey->snapshot;
    const uint32_t flags = snapshot->process.flags;
    if (split->heap.absent_bytes > split->total / NOTABLE_SHARE)
        nmt_snapshot_warn(snapshot,
                          "%s of live heap is not resident: never touched, or swapped out.",
                          nmt_page_bytes(&survey->page, split->heap.absent_bytes).text);
    if (survey->is_tracked &&
        (!(flags & NMT_LEDGER_PRELOADED) || flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN)))
        nmt_snapshot_warn(
            snapshot,
            "Blocks that nmt does not track count as held by the allocator, or in the remainder.");
}

/* Bytes by name, in the first metric of each row. */
struct items {
    struct nmt_page *page;
    struct nmt_name_list names;
    struct nmt_row *rows;
};

static struct items new_items(struct nmt_page *page, size_t most)
{
    return (struct items){page, .rows = nmt_page_zeroed(page, most, sizeof(struct nmt_row))};
}

static void add_item(struct items *items, const char *name, int64_t bytes)
{
    if (items->rows == NULL)
        return;
    struct nmt_row *row = &items->rows[nmt_name_number(items->page, &items->names, name)];
    row->name = name;
    row->values[0] += bytes;
}

static struct nmt_ranking rank_items(struct items *items)
{
    struct nmt_ranking ranking = nmt_rank(
        items->page, (struct nmt_rows){items->rows, items->names.all.count}, 0, NMT_BY_METRIC);
    nmt_name_list_free(&items->names);
    return ranking;
}

enum static_data { STATIC_DATA_WITH_MODULE, STATIC_DATA_APART, STATIC_DATA_ALONE };

static struct nmt_ranking rank_pieces(struct cli_survey *survey, enum cli_owner owner,
                                      enum static_data how)
{
    struct items items = new_items(&survey->page, survey->pieces.count);
    NMT_EACH (piece, survey->pieces) {
        if (piece->owner == owner && (piece->is_static_data || how != STATIC_DATA_ALONE))
            add_item(&items,
                     piece->is_static_data && how == STATIC_DATA_APART
                         ? cli_static_data_name(items.page, piece->name)
                         : piece->name,
                     piece->resident_bytes);
    }
    return rank_items(&items);
}

/* By outline, or by category where there is no stack. */
static struct nmt_ranking rank_pinners(struct nmt_page *page, const struct cli_heap *heap)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct items items = new_items(page, snapshot->sites.count);
    for (size_t i = 0; heap->is_measured && i < snapshot->sites.count; i++) {
        const struct nmt_site *site = &snapshot->sites.at[i];
        if (heap->pinned_by_site[i] > 0)
            add_item(&items,
                     site->stack == NMT_EMPTY_STACK && site->category != NMT_ALL
                         ? nmt_name_printable(page, snapshot->categories.at[site->category].path)
                         : nmt_text_outline(page, site->stack, STACK_COLUMNS),
                     llround(heap->pinned_by_site[i]));
    }
    return rank_items(&items);
}

static struct nmt_grid new_grid(struct nmt_page *page, int64_t whole, const char *figure,
                                const char *name)
{
    return (struct nmt_grid){page, .whole = whole,
                             .columns = {{figure, NMT_COLUMN_BYTES, false},
                                         {"", NMT_COLUMN_SHARE, false},
                                         {name, NMT_COLUMN_NAME, false}}};
}

static void add_line(struct nmt_grid *grid, int64_t bytes, const char *name)
{
    nmt_grid_number(grid, bytes);
    nmt_grid_number(grid, bytes);
    nmt_grid_text(grid, name);
}

static void add_inner_line(struct nmt_grid *grid, int64_t bytes, const char *name)
{
    add_line(grid, NMT_BLANK,
             nmt_page_text(grid->page, "%12s  %s", nmt_page_bytes(grid->page, bytes).text, name));
}

static void add_ranking(struct nmt_grid *grid, struct nmt_ranking items, size_t most,
                        void (*add)(struct nmt_grid *, int64_t, const char *))
{
    const size_t shown = NMT_MIN(items.count, most);
    for (size_t i = 0; i < shown; i++)
        add(grid, items.at[i].value, items.at[i].row->name);
    if (shown < items.count)
        add(grid, nmt_ranking_rest(items, shown).values[0],
            nmt_page_text(grid->page, "(%zu more)", items.count - shown));
}

static void print_parts(struct cli_survey *survey, const struct split *split)
{
    struct nmt_grid grid = new_grid(&survey->page, split->total, "Resident", "Part");
    for (size_t i = 0; i < PARTS; i++) {
        const int part = parts[i].part;
        const char *title = survey->is_tracked ? parts[i].title : parts[i].untracked_title;
        if (title == NULL && split->resident[part] == 0)
            continue;
        add_line(&grid, split->resident[part], title != NULL ? title : parts[i].title);
        if (parts[i].itemised)
            add_ranking(&grid, rank_pieces(survey, part, STATIC_DATA_APART), SHOWN_ITEMS,
                        add_inner_line);
        if (part == CLI_OWNER_ALLOCATOR && split->heap.is_measured) {
            add_inner_line(&grid, split->empty_pages, "in pages with no live block");
            add_inner_line(&grid, split->heap.pinned_bytes, "in nearly empty pages");
            add_inner_line(&grid, split->heap.slack_bytes, "in fuller pages");
        }
    }
    nmt_grid_print(&grid);
}

static void print_text(struct cli_survey *survey, const struct split *split)
{
    struct nmt_page *page = &survey->page;
    cli_survey_print_title(survey);
    nmt_page_paragraph(page, NMT_STYLE_BOLD, "Kernel",
                       nmt_page_text(page, "%s resident, %s swapped out%s",
                                     nmt_page_bytes(page, split->total).text,
                                     nmt_page_bytes(page, split->swapped).text,
                                     split->hugetlb != 0
                                         ? nmt_page_text(page, ", and %s more in hugetlb pages",
                                                         nmt_page_bytes(page, split->hugetlb).text)
                                         : ""));
    nmt_text_notes(page);
    print_parts(survey, split);
    if (split->heap.pinned_bytes <= split->total / NOTABLE_SHARE)
        return;
    const struct nmt_ranking pinners = rank_pinners(page, &split->heap);
    struct nmt_grid grid =
        new_grid(page, pinners.total, "Pinned", "Stacks whose blocks keep the nearly empty pages");
    add_ranking(&grid, pinners, SHOWN_STACKS, add_line);
    nmt_grid_print(&grid);
}

static json_t *json_of(struct nmt_page *page, struct nmt_ranking items)
{
    json_t *by_name = json_object();
    NMT_EACH (item, items)
        nmt_json_set(page, by_name, item->row->name, json_integer(item->value));
    return by_name;
}

static json_t *json_of_heap(struct nmt_page *page, const struct split *split)
{
    const struct cli_heap *heap = &split->heap;
    if (!heap->is_measured)
        return json_null();
    return json_pack("{sI sI sI sI so}", "absent_bytes", (json_int_t)heap->absent_bytes,
                     "empty_page_bytes", (json_int_t)split->empty_pages, "pinned_bytes",
                     (json_int_t)heap->pinned_bytes, "slack_bytes", (json_int_t)heap->slack_bytes,
                     "pinned", json_of(page, rank_pinners(page, heap)));
}

static void print_json(struct cli_survey *survey, const struct split *split)
{
    struct nmt_page *page = &survey->page;
    json_t *object =
        json_pack("{sI sI sI}", "resident_bytes", (json_int_t)split->total, "swapped_bytes",
                  (json_int_t)split->swapped, "hugetlb_bytes", (json_int_t)split->hugetlb);
    for (size_t i = 0; i < PARTS; i++) {
        nmt_json_set(page, object, nmt_page_text(page, "%s_bytes", parts[i].key),
                     json_integer(split->resident[parts[i].part]));
        if (parts[i].itemised)
            nmt_json_set(
                page, object, parts[i].key,
                json_of(page, rank_pieces(survey, parts[i].part, STATIC_DATA_WITH_MODULE)));
    }
    nmt_json_set(page, object, "static_data_bytes", json_integer(split->static_data));
    nmt_json_set(page, object, "static_data",
                 json_of(page, rank_pieces(survey, CLI_OWNER_FILE, STATIC_DATA_ALONE)));
    nmt_json_set(page, object, "heap", json_of_heap(page, split));
    cli_survey_print_json(survey, object);
}

static int rss(char **operands)
{
    struct cli_survey survey;
    cli_survey_begin(&survey, operands[0]);
    struct split split = split_resident(&survey);
    add_caveats(&survey, &split);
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
        "nmt itself, and a remainder, and names the stacks whose blocks keep nearly empty\n"
        "pages resident. An untracked process gets a coarser split. `nmt map` lists the\n"
        "mappings by address.\n",
    .examples = "nmt rss 4242\n"
                "nmt rss 4242 --format json | jq .allocator_bytes\n",
    .options = {cli_json_options, cli_skip_options, cli_scale_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = rss,
};
