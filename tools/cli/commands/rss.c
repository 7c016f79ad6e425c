/* Splits the kernel's resident figure into parts that add up to it. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/tree/cgroup.h"
#include "report_options.h"
#include "resident/split.h"

#include <errno.h>

enum {
    SHOWN_ITEMS = 4,
    SHOWN_STACKS = 6,
    SHOWN_PROCESSES = 10,
    NOTABLE_SHARE = 50, /* less than one part in so many of the total is not worth a word */
};

#define NO_LIST CLI_LISTS

static const struct {
    int part;
    const char *key, *title;
    const char *untracked_title; /* NULL if the kernel alone cannot show it */
    enum cli_list in_text, in_json;
} parts[CLI_PARTS] = {
    {CLI_LIVE_HEAP, "live_heap", "Live heap", NULL, NO_LIST, NO_LIST},
    {CLI_OWNER_ALLOCATOR, "allocator", "Held by the allocator: free blocks, headers, padding",
     "The brk heap and glibc's arenas: live and free blocks", NO_LIST, NO_LIST},
    {CLI_OWNER_REGION, "regions", "Mapped regions", "Shared memory", CLI_LIST_REGIONS,
     CLI_LIST_REGIONS},
    {CLI_OWNER_STACK, "thread_stacks", "Thread stacks", "Thread stacks", NO_LIST, NO_LIST},
    {CLI_OWNER_FILE, "files", "Files and code", "Files and code", CLI_LIST_FILES_APART,
     CLI_LIST_FILES},
    {CLI_OWNER_NMT, "nmt", "nmt itself", NULL, NO_LIST, NO_LIST},
    {CLI_OWNER_UNKNOWN, "remainder", "Remainder: anonymous memory of unknown origin",
     "Other anonymous memory: large blocks, other allocators, mappings", NO_LIST, NO_LIST},
};

/* One of a tree. */
struct process {
    pid_t pid;
    bool is_tracked;
    const char *title;
    int64_t proportional_bytes, resident_bytes, live_heap_bytes;
};

struct measured {
    pid_t pid;
    struct nmt_mappings mappings;
};

struct result {
    NMT_ARRAY(struct measured) measured; /* by PID */
    struct cli_split split;
    NMT_ARRAY(struct process) processes;
    int64_t summed_bytes; /* their resident bytes, with shared pages in each */
    size_t unreadable;
};

static void add_caveats(struct cli_survey *survey, const struct cli_split *split)
{
    struct nmt_snapshot *snapshot = survey->snapshot;
    const uint32_t flags = snapshot->process.flags;
    if (snapshot->members.count == 0 && split->absent_bytes > split->total / NOTABLE_SHARE)
        nmt_snapshot_warn(snapshot,
                          "%s of live heap is not resident: never touched, or swapped out.",
                          nmt_page_bytes(&survey->page, split->absent_bytes).text);
    if (survey->is_tracked &&
        (!(flags & NMT_LEDGER_PRELOADED) || flags & (NMT_LEDGER_ATTACHED | NMT_LEDGER_HEAP_HIDDEN)))
        nmt_snapshot_warn(
            snapshot,
            "Blocks that nmt does not track count as held by the allocator, or in the remainder.");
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

static void print_parts(struct cli_survey *survey, const struct cli_split *split)
{
    struct nmt_grid grid = new_grid(&survey->page, split->total, "Resident", "Part");
    for (size_t i = 0; i < CLI_PARTS; i++) {
        const int part = parts[i].part;
        const char *title = survey->is_tracked ? parts[i].title : parts[i].untracked_title;
        if (title == NULL && split->resident[part] == 0)
            continue;
        add_line(&grid, split->resident[part], title != NULL ? title : parts[i].title);
        if (parts[i].in_text != NO_LIST)
            add_ranking(&grid, cli_split_rank(split, &survey->page, parts[i].in_text), SHOWN_ITEMS,
                        add_inner_line);
        if (part == CLI_OWNER_ALLOCATOR && split->is_measured) {
            const int64_t unread = split->resident[part] - split->empty_page_bytes -
                                   split->pinned_bytes - split->slack_bytes;
            add_inner_line(&grid, split->empty_page_bytes, "in pages with no live block");
            add_inner_line(&grid, split->pinned_bytes, "in nearly empty pages");
            add_inner_line(&grid, split->slack_bytes, "in fuller pages");
            if (unread != 0)
                add_inner_line(&grid, unread, "in processes whose blocks are not known");
        }
    }
    nmt_grid_print(&grid);
}

static int largest_first(const void *a, const void *b)
{
    const struct process *one = a, *other = b;
    return NMT_ORDER(other->proportional_bytes, one->proportional_bytes)
               ?: NMT_ORDER(one->pid, other->pid);
}

static void print_processes(struct nmt_page *page, const struct result *result)
{
    struct nmt_grid grid = {page, .whole = result->split.total,
                            .columns = {{"PSS", NMT_COLUMN_BYTES, false},
                                        {"", NMT_COLUMN_SHARE, false},
                                        {"RSS", NMT_COLUMN_BYTES, false},
                                        {"Live heap", NMT_COLUMN_BYTES, true},
                                        {"PID", NMT_COLUMN_WORD, false},
                                        {"Process", NMT_COLUMN_NAME, false}}};
    const size_t shown = NMT_MIN(result->processes.count, SHOWN_PROCESSES);
    for (size_t i = 0; i < shown; i++) {
        const struct process *process = &result->processes.at[i];
        nmt_grid_number(&grid, process->proportional_bytes);
        nmt_grid_number(&grid, process->proportional_bytes);
        nmt_grid_number(&grid, process->resident_bytes);
        nmt_grid_number(&grid, process->is_tracked ? process->live_heap_bytes : NMT_BLANK);
        nmt_grid_text(&grid, nmt_page_text(page, "%d", process->pid));
        nmt_grid_text(&grid, nmt_name_command(page, process->title));
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, result->processes.count - shown);
}

static const char *kernel_text(struct nmt_page *page, const struct result *result)
{
    const struct cli_split *split = &result->split;
    const char *text = nmt_page_text(
        page, "%s resident%s, %s swapped out", nmt_page_bytes(page, split->total).text,
        result->processes.count > 0 ? " (PSS)" : "", nmt_page_bytes(page, split->swapped).text);
    if (split->hugetlb != 0)
        text = nmt_page_text(page, "%s, and %s more in hugetlb pages", text,
                             nmt_page_bytes(page, split->hugetlb).text);
    if (result->processes.count > 1)
        text = nmt_page_text(page, "%s; the RSS of each adds up to %s", text,
                             nmt_page_bytes(page, result->summed_bytes).text);
    return text;
}

static void print_text(struct cli_survey *survey, const struct result *result)
{
    struct nmt_page *page = &survey->page;
    const struct cli_split *split = &result->split;
    cli_survey_print_title(survey);
    nmt_page_paragraph(page, NMT_STYLE_BOLD, "Kernel", kernel_text(page, result));
    nmt_text_notes(page);
    print_parts(survey, split);
    print_processes(page, result);
    if (split->pinned_bytes <= split->total / NOTABLE_SHARE)
        return;
    const struct nmt_ranking pinners = cli_split_rank(split, page, CLI_LIST_PINNERS);
    struct nmt_grid grid =
        new_grid(page, pinners.total, "Pinned", "Stacks whose blocks keep the nearly empty pages");
    add_ranking(&grid, pinners, SHOWN_STACKS, add_line);
    nmt_grid_print(&grid);
}

static json_t *json_of(struct nmt_page *page, const struct cli_split *split, enum cli_list list)
{
    json_t *by_name = json_object();
    const struct nmt_ranking items = cli_split_rank(split, page, list);
    NMT_EACH (item, items)
        nmt_json_set(page, by_name, item->row->name, json_integer(item->value));
    return by_name;
}

static json_t *json_of_heap(struct nmt_page *page, const struct cli_split *split)
{
    if (!split->is_measured)
        return json_null();
    return json_pack("{sI sI sI sI so}", "absent_bytes", (json_int_t)split->absent_bytes,
                     "empty_page_bytes", (json_int_t)split->empty_page_bytes, "pinned_bytes",
                     (json_int_t)split->pinned_bytes, "slack_bytes", (json_int_t)split->slack_bytes,
                     "pinned", json_of(page, split, CLI_LIST_PINNERS));
}

static json_t *json_of_processes(struct nmt_page *page, const struct result *result)
{
    json_t *array = json_array();
    NMT_EACH (process, result->processes)
        nmt_json_append(page, array,
                        json_pack("{si sb so sI sI sI}", "pid", process->pid, "tracked",
                                  process->is_tracked, "title", nmt_json_name(page, process->title),
                                  "pss_bytes", (json_int_t)process->proportional_bytes, "rss_bytes",
                                  (json_int_t)process->resident_bytes, "live_heap_bytes",
                                  (json_int_t)process->live_heap_bytes));
    return array;
}

static void print_json(struct cli_survey *survey, const struct result *result)
{
    struct nmt_page *page = &survey->page;
    const struct cli_split *split = &result->split;
    json_t *object =
        json_pack("{sI sI sI}", "resident_bytes", (json_int_t)split->total, "swapped_bytes",
                  (json_int_t)split->swapped, "hugetlb_bytes", (json_int_t)split->hugetlb);
    for (size_t i = 0; i < CLI_PARTS; i++) {
        nmt_json_set(page, object, nmt_page_text(page, "%s_bytes", parts[i].key),
                     json_integer(split->resident[parts[i].part]));
        if (parts[i].in_json != NO_LIST)
            nmt_json_set(page, object, parts[i].key, json_of(page, split, parts[i].in_json));
    }
    nmt_json_set(page, object, "static_data_bytes", json_integer(split->static_data));
    nmt_json_set(page, object, "static_data", json_of(page, split, CLI_LIST_STATIC_DATA));
    nmt_json_set(page, object, "heap", json_of_heap(page, split));
    if (result->processes.count > 0)
        nmt_json_set(page, object, "processes", json_of_processes(page, result));
    cli_survey_print_json(survey, object);
}

static void add_process(struct result *result, struct cli_survey *survey)
{
    struct cli_split *split = &result->split;
    struct process process = {
        survey->pid, survey->is_tracked,
        nmt_texts_intern(&split->names, nmt_process_title(&survey->snapshot->process)),
        .proportional_bytes = -split->total, .live_heap_bytes = -split->resident[CLI_LIVE_HEAP]};
    cli_split_add(split, survey);
    process.proportional_bytes += split->total;
    process.live_heap_bytes += split->resident[CLI_LIVE_HEAP];
    NMT_EACH (mapping, survey->mappings.all)
        process.resident_bytes += mapping->resident_bytes;
    result->summed_bytes += process.resident_bytes;
    if (process.title == NULL || !nmt_array_push(&result->processes, process))
        cli_fail("not enough memory to list the processes");
}

static void measure_member(void *context, struct nmt_snapshot *member, pid_t live_pid)
{
    (void)member;
    struct result *result = context;
    struct measured measured = {.pid = live_pid};
    const pid_t thread = live_pid != 0 ? nmt_proc_live_thread(live_pid) : 0;
    if (!nmt_mappings_read(&measured.mappings, thread, NMT_MAPPINGS_MEASURED)) {
        result->unreadable += thread != 0 && errno != ESRCH && errno != ENOENT;
        nmt_mappings_free(&measured.mappings);
        return;
    }
    nmt_mappings_restore_fractions(&measured.mappings);
    if (!nmt_array_push(&result->measured, measured))
        cli_fail("not enough memory to list the processes");
}

static int compare_pids(const void *a, const void *b)
{
    return NMT_ORDER(((const struct measured *)a)->pid, ((const struct measured *)b)->pid);
}

static void split_member(void *context, struct nmt_snapshot *member, pid_t live_pid)
{
    struct result *result = context;
    struct measured *measured = bsearch(&(struct measured){.pid = live_pid}, result->measured.at,
                                        result->measured.count, sizeof *measured, compare_pids);
    if (measured == NULL)
        return;
    struct cli_survey survey;
    if (cli_survey_begin_member(&survey, live_pid, member, measured->mappings))
        add_process(result, &survey);
    measured->mappings = (struct nmt_mappings){0};
    cli_survey_end(&survey);
}

/* To name frames we map the members' files, and so take a share of their pages. So the kernel's
 * figures are all read before that. */
static void survey_tree(struct cli_survey *survey, struct result *result, const char *name)
{
    struct nmt_target *target = cli_open_target(name);
    if (!nmt_target_is_running(target))
        cli_fail("%s is not a running process, and only those have resident memory; "
                 "`nmt report --tree %s` shows what they had",
                 name, name);
    nmt_target_visit_members(target, &(struct nmt_member_visitor){measure_member, result, true});
    nmt_snapshot_destroy(cli_read_target(target, NMT_READ_SUMMARY));
    if (result->measured.count == 0)
        cli_fail("cannot read the smaps of any process of %s: they are ending, or it takes root",
                 name);
    nmt_array_sort(&result->measured, compare_pids);
    nmt_target_visit_members(target, &(struct nmt_member_visitor){split_member, result, true});
    cli_survey_begin_sum(survey, cli_read_target(target, NMT_READ_DETAIL));
    nmt_target_close(target);
    NMT_EACH (measured, result->measured)
        nmt_mappings_free(&measured->mappings);
    free(result->measured.at);
    if (result->unreadable > 0)
        nmt_snapshot_warn(
            survey->snapshot,
            "The pages of %zu of the processes cannot be read, and are left out; try as root.",
            result->unreadable);
    nmt_array_sort(&result->processes, largest_first);
}

static int rss(char **operands)
{
    struct cli_survey survey;
    struct result result = {0};
    if (cli_wants_tree() || nmt_cgroup_find(operands[0], (char[PATH_MAX]){0})) {
        survey_tree(&survey, &result, operands[0]);
    } else {
        cli_survey_begin(&survey, operands[0]);
        cli_split_add(&result.split, &survey);
    }
    add_caveats(&survey, &result.split);
    (survey.options.format == NMT_FORMAT_JSON ? print_json : print_text)(&survey, &result);
    cli_survey_end(&survey);
    cli_split_free(&result.split);
    free(result.processes.at);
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
        "mappings by address. A tree, or a cgroup's folder in place of PID, adds up to the\n"
        "kernel's PSS, in which a shared page counts once.\n",
    .examples = "nmt rss 4242\n"
                "nmt rss --tree 4242\n"
                "nmt rss 4242 --format json | jq .allocator_bytes\n",
    .options = {cli_json_options, cli_tree_options, cli_skip_options, cli_scale_options,
                cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = rss,
};
