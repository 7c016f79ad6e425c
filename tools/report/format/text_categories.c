/* The tree of categories. Each line includes those indented below it. */
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"

#include <string.h>

enum { MAX_INDENT = 16 };

struct branch {
    uint32_t first_child, next_sibling; /* NMT_ALL for none */
    uint32_t depth;
    bool matches; /* the filter, itself or below */
    bool shown;
};

static bool was_used(const struct nmt_category_row *category)
{
    static const int64_t nothing[NMT_METRICS];
    return memcmp(category->values, nothing, sizeof nothing) != 0 || category->arenas != 0 ||
           category->arena_peak_bytes != 0 || category->peak_committed_bytes != 0;
}

/* The categories that could be shown. */
static struct nmt_ranking rank_categories(struct nmt_page *page, struct branch *tree,
                                          enum nmt_metric metric)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_ranking ranking = nmt_ranking_new(page, snapshot->categories.count);
    ranking.count = 0;
    for (uint32_t i = snapshot->categories.count - 1; ranking.at != NULL && i > NMT_ALL; i--) {
        const struct nmt_category_row *category = &snapshot->categories.at[i];
        tree[i].matches |= was_used(category) && nmt_filter_keeps(page, category->path);
        tree[category->parent].matches |= tree[i].matches;
        if (tree[i].matches)
            ranking.at[ranking.count++] = (struct nmt_rank){
                nmt_weight(page, category->values, metric), category->peak_bytes, .source = i};
    }
    nmt_ranking_sort(ranking);
    return ranking;
}

/* Marks the heaviest categories and their ancestors, and links them, heaviest sibling first.
 * Returns how many are left out. */
static size_t choose(struct nmt_page *page, struct branch *tree, enum nmt_metric metric,
                     size_t usual)
{
    const struct nmt_category_row *categories = page->snapshot->categories.at;
    struct nmt_ranking ranking = rank_categories(page, tree, metric);
    size_t limit = nmt_page_limit(page, ranking.count, usual), shown = 0;
    for (size_t i = 0; i < ranking.count && shown < limit; i++) {
        for (uint32_t at = ranking.at[i].source; at != NMT_ALL && !tree[at].shown; shown++) {
            tree[at].shown = true;
            at = categories[at].parent;
        }
    }
    for (size_t i = ranking.count; i-- > 0;) {
        uint32_t at = ranking.at[i].source;
        if (tree[at].shown) {
            tree[at].next_sibling = tree[categories[at].parent].first_child;
            tree[categories[at].parent].first_child = at;
        }
    }
    return ranking.count - shown;
}

static uint32_t next_in_order(const struct nmt_snapshot *snapshot, const struct branch *tree,
                              uint32_t at)
{
    if (tree[at].first_child != NMT_ALL)
        return tree[at].first_child;
    while (at != NMT_ALL && tree[at].next_sibling == NMT_ALL)
        at = snapshot->categories.at[at].parent;
    return tree[at].next_sibling;
}

static void add_line(struct nmt_grid *grid, const struct nmt_category_row *category,
                     const char *name)
{
    const struct nmt_render_options *options = grid->page->options;
    bool wide = options->detail || options->view == NMT_VIEW_CATEGORY;
    bool asked_for_peak = options->metric == NMT_METRIC_AT_PEAK;
    const struct nmt_category_row *all = &grid->page->snapshot->categories.at[NMT_ALL];
    bool mostly_unmapped = all->values[NMT_METRIC_COMMITTED] < all->peak_committed_bytes / 2;
    const int64_t *values = category->values;
    bool asked_for_temporary = options->metric == NMT_METRIC_TEMPORARY;
    nmt_grid_number(grid, values[NMT_METRIC_LOST_BYTES]);
    nmt_grid_number(grid,
                    options->metric == NMT_METRIC_LOST_BLOCKS ? values[NMT_METRIC_LOST_BLOCKS] : 0);
    nmt_grid_number(grid, values[NMT_METRIC_LIVE_BYTES]);
    nmt_grid_number(grid, values[NMT_METRIC_LIVE_BLOCKS]);
    nmt_grid_number(grid, category->peak_bytes);
    nmt_grid_number(grid, asked_for_peak ? values[NMT_METRIC_AT_PEAK] : 0);
    nmt_grid_number(grid, values[NMT_METRIC_TOTAL_BYTES]);
    nmt_grid_number(grid, wide || asked_for_temporary ? values[NMT_METRIC_TOTAL_BLOCKS] : 0);
    nmt_grid_number(grid, asked_for_temporary ? values[NMT_METRIC_TEMPORARY] : 0);
    nmt_grid_number(grid, values[NMT_METRIC_RESERVED]);
    nmt_grid_number(grid, values[NMT_METRIC_COMMITTED]);
    nmt_grid_number(grid, options->detail || mostly_unmapped ? category->peak_committed_bytes : 0);
    nmt_grid_number(grid, wide ? category->arenas : 0);
    nmt_grid_number(grid, category->arena_bytes);
    nmt_grid_number(grid, wide ? category->arena_peak_bytes : 0);
    nmt_grid_text(grid, name);
}

static void add_uncategorised(struct nmt_grid *grid)
{
    struct nmt_rows own = nmt_rows_of_view(grid->page, NMT_VIEW_CATEGORY);
    if (own.count == 0 || own.at[0].source != NMT_ALL)
        return;
    struct nmt_category_row rest = {0};
    memcpy(rest.values, own.at[0].values, sizeof rest.values);
    if (!was_used(&rest))
        return;
    rest.peak_bytes = rest.peak_committed_bytes = rest.arena_peak_bytes = NMT_BLANK; /* not known */
    add_line(grid, &rest, NMT_NO_CATEGORY_NAME);
}

void nmt_text_categories(struct nmt_page *page, enum nmt_metric metric, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct branch *tree = nmt_page_zeroed(page, snapshot->categories.count, sizeof *tree);
    if (tree == NULL)
        return;
    size_t left_out = choose(page, tree, metric, usual);
    struct nmt_grid grid = {page, .columns = {{"Lost", NMT_COLUMN_BYTES, true},
                                              {"Lost blocks", NMT_COLUMN_COUNT, true},
                                              {"Live", NMT_COLUMN_BYTES, false},
                                              {"Blocks", NMT_COLUMN_COUNT, false},
                                              {"Peak", NMT_COLUMN_BYTES, false},
                                              {"At peak", NMT_COLUMN_BYTES, true},
                                              {"Allocated", NMT_COLUMN_BYTES, false},
                                              {"Allocations", NMT_COLUMN_COUNT, true},
                                              {"Temporary", NMT_COLUMN_COUNT, true},
                                              {"Reserved", NMT_COLUMN_BYTES, true},
                                              {"Committed", NMT_COLUMN_BYTES, true},
                                              {"Peak committed", NMT_COLUMN_BYTES, true},
                                              {"Arenas", NMT_COLUMN_COUNT, true},
                                              {"In arenas", NMT_COLUMN_BYTES, true},
                                              {"Arena peak", NMT_COLUMN_BYTES, true},
                                              {"Category", NMT_COLUMN_WORD, false}}};
    for (uint32_t at = tree[NMT_ALL].first_child; at != NMT_ALL;
         at = next_in_order(snapshot, tree, at)) {
        const struct nmt_category_row *category = &snapshot->categories.at[at];
        uint32_t indent = tree[category->parent].depth;
        tree[at].depth = indent < MAX_INDENT ? indent + 2 : indent;
        add_line(&grid, category,
                 nmt_page_text(page, "%*s%s", (int)indent, "",
                               nmt_name_printable(page, category->path)));
    }
    if (grid.cells.count > 0 || page->options->view == NMT_VIEW_CATEGORY)
        add_uncategorised(&grid);
    nmt_grid_print(&grid);
    nmt_text_left_out(page, left_out);
}
