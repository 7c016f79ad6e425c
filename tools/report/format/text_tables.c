/* The plain tables of the text report. */
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"

#include <inttypes.h>

const char *const nmt_metric_titles[NMT_METRICS] = {
    "Live", "Blocks",      "Allocated", "Allocations", "At peak",
    "Lost", "Lost blocks", "Temporary", "Reserved",    "Committed"};

enum { OUTLINE_COLUMNS = 60 };

static const char *and_more(struct nmt_page *page, size_t count)
{
    return nmt_page_text(page, "(%s more)", nmt_count((int64_t)count).text);
}

const enum nmt_metric nmt_metrics_in_order[NMT_METRICS] = {
    NMT_METRIC_LOST_BYTES, NMT_METRIC_LOST_BLOCKS, NMT_METRIC_LIVE_BYTES,   NMT_METRIC_LIVE_BLOCKS,
    NMT_METRIC_AT_PEAK,    NMT_METRIC_TOTAL_BYTES, NMT_METRIC_TOTAL_BLOCKS, NMT_METRIC_TEMPORARY,
    NMT_METRIC_RESERVED,   NMT_METRIC_COMMITTED};

static void add_row(struct nmt_grid *grid, const struct nmt_row *row, enum nmt_metric ranked_by,
                    const char *name)
{
    for (size_t i = 0; i < NMT_METRICS; i++) {
        enum nmt_metric metric = nmt_metrics_in_order[i];
        /* Names need the room more than these do. */
        bool minor = metric == NMT_METRIC_TOTAL_BLOCKS || metric == NMT_METRIC_RESERVED ||
                     metric == NMT_METRIC_LOST_BLOCKS || metric == NMT_METRIC_TEMPORARY;
        bool explains = metric == NMT_METRIC_TOTAL_BLOCKS && ranked_by == NMT_METRIC_TEMPORARY;
        bool shown = !minor || metric == ranked_by || explains || grid->page->options->detail;
        nmt_grid_number(grid, shown ? row->values[metric] : NMT_BLANK);
        if (metric == ranked_by)
            nmt_grid_number(grid, nmt_error_of(row->variances, metric));
    }
    nmt_grid_text(grid, nmt_row_fate(row, ranked_by));
    nmt_grid_text(grid, name);
}

void nmt_text_rows(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                   const char *title, size_t usual)
{
    struct nmt_grid grid = {.page = page};
    struct nmt_column *column = grid.columns;
    for (size_t i = 0; i < NMT_METRICS; i++) {
        enum nmt_metric shown = nmt_metrics_in_order[i];
        *column++ = (struct nmt_column){
            nmt_metric_titles[shown],
            nmt_metric_is_count(shown) ? NMT_COLUMN_COUNT : NMT_COLUMN_BYTES, shown != metric};
        if (shown == metric)
            *column++ = nmt_error_column(metric);
    }
    *column++ = (struct nmt_column){"", NMT_COLUMN_WORD, true};
    *column = (struct nmt_column){title, NMT_COLUMN_NAME, false};

    struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_WEIGHT);
    size_t shown =
        nmt_page_limit(page, ranking.count, ranking.count == usual + 1 ? usual + 1 : usual);
    for (size_t i = 0; i < shown; i++)
        add_row(&grid, ranking.at[i].row, metric,
                nmt_name_printable(page, ranking.at[i].row->name));
    if (shown < ranking.count) {
        struct nmt_row rest = nmt_ranking_rest(ranking, shown);
        add_row(&grid, &rest, metric, and_more(page, ranking.count - shown));
    }
    nmt_grid_print(&grid);
}

void nmt_text_left_out(struct nmt_page *page, size_t count)
{
    if (count > 0)
        nmt_page_print(page, NMT_STYLE_DIM, "%s\n", and_more(page, count));
}

void nmt_text_threads(struct nmt_page *page, size_t usual)
{
    enum nmt_metric metric = page->options->metric == NMT_METRIC_TOTAL_BLOCKS
                                 ? NMT_METRIC_TOTAL_BLOCKS
                                 : NMT_METRIC_TOTAL_BYTES;
    struct nmt_ranking ranking =
        nmt_rank(page, nmt_rows_of_view(page, NMT_VIEW_THREAD), metric, NMT_BY_WEIGHT);
    struct nmt_grid grid = {page, .columns = {{"Allocated", NMT_COLUMN_BYTES, false},
                                              {"Allocations", NMT_COLUMN_COUNT, false},
                                              {"Freed", NMT_COLUMN_BYTES, false},
                                              {"Frees", NMT_COLUMN_COUNT, false},
                                              {"Thread", NMT_COLUMN_NAME, false}}};
    size_t shown = nmt_page_limit(page, ranking.count, usual);
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_row *row = ranking.at[i].row;
        const struct nmt_thread_row *thread = &page->snapshot->threads.at[row->source];
        nmt_grid_number(&grid, thread->allocated_bytes);
        nmt_grid_number(&grid, thread->allocated_blocks);
        nmt_grid_number(&grid, thread->freed_bytes);
        nmt_grid_number(&grid, thread->freed_blocks);
        nmt_grid_text(&grid, nmt_name_printable(page, row->name));
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, ranking.count - shown);
}

void nmt_text_thread_stacks(struct nmt_page *page, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_ranking ranking = nmt_ranking_new(page, snapshot->thread_stacks.count);
    for (uint32_t i = 0; i < ranking.count; i++)
        ranking.at[i] =
            (struct nmt_rank){snapshot->thread_stacks.at[i].reserved_bytes, .source = i};
    nmt_ranking_sort(ranking);
    struct nmt_grid grid = {page,
                            .columns = {{"Threads", NMT_COLUMN_COUNT, false},
                                        {"Reserved", NMT_COLUMN_BYTES, false},
                                        {"Touched", NMT_COLUMN_BYTES, true},
                                        {"Thread stacks, by creator", NMT_COLUMN_NAME, false}}};
    size_t shown = nmt_page_limit(page, ranking.count, usual);
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_thread_stacks *stacks = &snapshot->thread_stacks.at[ranking.at[i].source];
        nmt_grid_number(&grid, stacks->threads);
        nmt_grid_number(&grid, stacks->reserved_bytes);
        nmt_grid_number(&grid, snapshot->has_touched_bytes ? stacks->touched_bytes : NMT_BLANK);
        nmt_grid_text(&grid, stacks->stack != NMT_EMPTY_STACK
                                 ? nmt_text_outline(page, stacks->stack, OUTLINE_COLUMNS)
                                 : "(the main thread, or not known)");
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, ranking.count - shown);
}

void nmt_text_spaces(struct nmt_page *page, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_grid grid = {page, .columns = {{"Reserved", NMT_COLUMN_BYTES, false},
                                              {"Committed", NMT_COLUMN_BYTES, false},
                                              {"Peak committed", NMT_COLUMN_BYTES, false},
                                              {"Other address space", NMT_COLUMN_NAME, false}}};
    size_t named = snapshot->spaces.count > 0 ? snapshot->spaces.count - 1 : 0;
    size_t shown = nmt_page_limit(page, named, usual);
    for (size_t i = 1; i <= shown; i++) {
        const struct nmt_space_row *space = &snapshot->spaces.at[i];
        nmt_grid_number(&grid, space->reserved_bytes);
        nmt_grid_number(&grid, space->committed_bytes);
        nmt_grid_number(&grid, space->peak_committed_bytes);
        nmt_grid_text(&grid, nmt_name_printable(page, space->name));
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, named - shown);
}

void nmt_text_others(struct nmt_page *page, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_ranking ranking = nmt_ranking_new(page, snapshot->others.count);
    for (uint32_t i = 0; i < ranking.count; i++)
        ranking.at[i] = (struct nmt_rank){snapshot->others.at[i].peak_bytes, .source = i};
    nmt_ranking_sort(ranking);
    struct nmt_grid grid = {page, .columns = {{"Live", NMT_COLUMN_BYTES, false},
                                              {"Peak", NMT_COLUMN_BYTES, false},
                                              {"PID", NMT_COLUMN_WORD, false},
                                              {"Other process (--process PID, or --tree for all)",
                                               NMT_COLUMN_NAME, false}}};
    size_t shown = nmt_page_limit(page, ranking.count, usual);
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_other_process *other = &snapshot->others.at[ranking.at[i].source];
        nmt_grid_number(&grid, other->live_bytes);
        nmt_grid_number(&grid, other->peak_bytes);
        nmt_grid_text(&grid, nmt_page_text(page, "%s", nmt_id_text(other->id).text));
        nmt_grid_text(&grid, nmt_name_printable(page, other->command));
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, ranking.count - shown);
}

static int64_t weight_of(const struct nmt_member *member, enum nmt_metric metric)
{
    if (nmt_metric_is_mapped(metric))
        return member->committed_bytes;
    if (metric == NMT_METRIC_AT_PEAK)
        return member->peak_bytes;
    return metric == NMT_METRIC_TOTAL_BYTES || metric == NMT_METRIC_TOTAL_BLOCKS
               ? member->total_bytes
               : member->live_bytes;
}

void nmt_text_members(struct nmt_page *page, enum nmt_metric metric, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_ranking ranking = nmt_ranking_new(page, snapshot->members.count);
    for (uint32_t i = 0; i < ranking.count; i++) {
        const struct nmt_member *member = &snapshot->members.at[i];
        /* Workers map little of their own, so their heaps put them in order. */
        const int64_t heap = nmt_metric_is_mapped(metric) ? member->live_bytes : 0;
        ranking.at[i] = (struct nmt_rank){weight_of(member, metric) + heap, .source = i};
    }
    nmt_ranking_sort(ranking);
    const bool is_wide = page->options->detail || snapshot->process.state != NMT_PROCESS_RUNNING;
    struct nmt_grid grid = {page, .columns = {{"Live", NMT_COLUMN_BYTES, false},
                                              {"Inherited", NMT_COLUMN_BYTES, true},
                                              {"Peak", NMT_COLUMN_BYTES, true},
                                              {"Allocated", NMT_COLUMN_BYTES, true},
                                              {"Committed", NMT_COLUMN_BYTES, true},
                                              {"Shared", NMT_COLUMN_BYTES, true},
                                              {"PID", NMT_COLUMN_WORD, false},
                                              {"Process", NMT_COLUMN_NAME, false}}};
    size_t shown = nmt_page_limit(page, ranking.count, usual);
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_member *member = &snapshot->members.at[ranking.at[i].source];
        const bool shows_others = page->options->detail || member->state == NMT_PROCESS_RUNNING;
        nmt_grid_number(&grid, member->live_bytes);
        nmt_grid_number(&grid, shows_others ? member->inherited_bytes : NMT_BLANK);
        nmt_grid_number(&grid,
                        is_wide || metric == NMT_METRIC_AT_PEAK ? member->peak_bytes : NMT_BLANK);
        nmt_grid_number(&grid, is_wide || metric == NMT_METRIC_TOTAL_BYTES ||
                                       metric == NMT_METRIC_TOTAL_BLOCKS
                                   ? member->total_bytes
                                   : NMT_BLANK);
        nmt_grid_number(&grid, member->committed_bytes);
        nmt_grid_number(&grid, page->options->detail ? member->shared_bytes : NMT_BLANK);
        nmt_grid_text(&grid, nmt_page_text(page, "%s", nmt_id_text(member->id).text));
        nmt_grid_text(&grid, nmt_name_command(page, member->title));
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, ranking.count - shown);
}

void nmt_text_timeline(struct nmt_page *page)
{
    struct nmt_grid grid = {page, .columns = {{"Live", NMT_COLUMN_BYTES, false},
                                              {"Blocks", NMT_COLUMN_COUNT, false},
                                              {"Reserved", NMT_COLUMN_BYTES, true},
                                              {"Committed", NMT_COLUMN_BYTES, true},
                                              {"Time since the start", NMT_COLUMN_WORD, false}}};
    NMT_EACH (point, page->snapshot->timeline) {
        int64_t age_ns = point->unix_ns - page->snapshot->process.started_unix_ns;
        nmt_grid_number(&grid, point->live_bytes);
        nmt_grid_number(&grid, point->live_blocks);
        nmt_grid_number(&grid, point->reserved_bytes);
        nmt_grid_number(&grid, point->committed_bytes);
        nmt_grid_text(&grid, nmt_page_text(page, "%s", nmt_duration(age_ns).text));
    }
    nmt_grid_print(&grid);
}

/* A million regions share a few stacks. */
static const char *region_outline(struct nmt_page *page, uint32_t stack)
{
    if (page->region_outlines == NULL)
        page->region_outlines =
            nmt_page_zeroed(page, page->snapshot->nodes.count, sizeof(const char *));
    if (page->region_outlines == NULL)
        return "";
    if (page->region_outlines[stack] == NULL)
        page->region_outlines[stack] = nmt_text_outline(page, stack, OUTLINE_COLUMNS);
    return page->region_outlines[stack];
}

const char *nmt_text_region_owner(struct nmt_page *page, const struct nmt_region_row *region)
{
    if (region->use == NMT_REGION_ALLOCATOR)
        return "malloc";
    if (region->use == NMT_REGION_THREAD_STACK)
        return "thread stack";
    if (region->category != NMT_ALL)
        return nmt_name_printable(page, page->snapshot->categories.at[region->category].path);
    return region_outline(page, region->reserve_stack);
}

static void print_region(struct nmt_page *page, const struct nmt_region_row *region)
{
    fprintf(page->out, "%012" PRIx64 "-%012" PRIx64 " %12s  %-9s", region->base,
            region->base + region->bytes, nmt_page_bytes(page, (int64_t)region->bytes).text,
            region->committed ? "committed" : "reserved");
    if (region->use != NMT_REGION_PROGRAM || region->category != NMT_ALL)
        fprintf(page->out, "  [%s]", nmt_text_region_owner(page, region));
    if (region->reserve_stack != NMT_EMPTY_STACK)
        fprintf(page->out, "  %s", region_outline(page, region->reserve_stack));
    if (region->committed && region->commit_stack != region->reserve_stack &&
        region->commit_stack != NMT_EMPTY_STACK)
        nmt_page_print(page, NMT_STYLE_DIM, "; committed by %s",
                       region_outline(page, region->commit_stack));
    fputc('\n', page->out);
}

void nmt_text_address_map(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    NMT_EACH (region, snapshot->regions) {
        if (region == snapshot->regions.at || region[-1].space != region->space) {
            const char *space = region->space != 0 ? snapshot->spaces.at[region->space].name : "";
            nmt_page_print(page, NMT_STYLE_BOLD, "\nAddress map%s%s\n",
                           *space != '\0' ? " of " : "", nmt_name_printable(page, space));
        }
        print_region(page, region);
    }
}
