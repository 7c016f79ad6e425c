/* The sizes of live blocks in the text report: a histogram, and those of the largest stacks. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/size_rows.h"
#include "report/format/text.h"

#include <math.h>

enum { BAR_COLUMNS = 20, FIGURES_COLUMNS = 40 };

static int64_t value_of(const struct nmt_size_row *size, enum nmt_metric metric)
{
    return metric == NMT_METRIC_LIVE_BLOCKS ? size->live_blocks : size->live_bytes;
}

static const char *bar(struct nmt_page *page, int64_t value, double longest)
{
    const int columns = (int)lround(BAR_COLUMNS * fabs((double)value) / fmax(longest, 1));
    return nmt_page_text(page, "%.*s", columns,
                         value < 0 ? "--------------------" : "####################");
}

/* By range: the function that has the most in it. */
static void find_leaders(struct nmt_page *page, enum nmt_metric metric,
                         const char *leaders[NMT_SIZE_RANGES])
{
    const struct nmt_rows functions = nmt_rows_of_view(page, NMT_VIEW_FUNCTION);
    const struct nmt_row_sizes sizes = nmt_sizes_of_rows(page, functions);
    double most[NMT_SIZE_RANGES] = {0};
    NMT_EACH (size, sizes) {
        const double value = fabs((double)value_of(size, metric));
        if (leaders[size->range] == NULL || value > most[size->range]) {
            most[size->range] = value;
            leaders[size->range] = functions.at[size->site].name;
        }
    }
}

void nmt_text_histogram(struct nmt_page *page, enum nmt_metric metric)
{
    const struct nmt_rows rows = nmt_rows_of_sizes(page);
    const char *leaders[NMT_SIZE_RANGES] = {0};
    if (page->snapshot->nodes.count > 1)
        find_leaders(page, metric, leaders);
    struct nmt_grid grid = {page, .columns = {{"Live", NMT_COLUMN_BYTES, false},
                                              {"Blocks", NMT_COLUMN_COUNT, false},
                                              nmt_error_column(metric),
                                              {"", NMT_COLUMN_SHARE, true},
                                              {"Block size", NMT_COLUMN_WORD, false},
                                              {"", NMT_COLUMN_WORD, true},
                                              {"Largest function", NMT_COLUMN_NAME, true}}};
    double longest = 0;
    NMT_EACH (row, rows) {
        longest = fmax(longest, fabs((double)row->values[metric]));
        grid.whole += row->values[metric];
    }
    NMT_EACH (row, rows) {
        nmt_grid_number(&grid, row->values[NMT_METRIC_LIVE_BYTES]);
        nmt_grid_number(&grid, row->values[NMT_METRIC_LIVE_BLOCKS]);
        nmt_grid_number(&grid, nmt_error_of(row->variances, metric));
        nmt_grid_number(&grid, row->values[metric]);
        nmt_grid_text(&grid, row->name);
        nmt_grid_text(&grid, bar(page, row->values[metric], longest));
        nmt_grid_text(&grid, nmt_name_printable(page, leaders[row->source] ?: ""));
    }
    nmt_grid_print(&grid);
}

static void add_line(struct nmt_grid *grid, int64_t bytes, int64_t blocks, const char *range,
                     const char *stack)
{
    nmt_grid_number(grid, bytes);
    nmt_grid_number(grid, blocks);
    nmt_grid_text(grid, range);
    nmt_grid_text(grid, stack);
}

void nmt_text_stack_sizes(struct nmt_page *page, enum nmt_metric metric, size_t usual)
{
    const struct nmt_rows rows = nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_OUTLINE);
    const struct nmt_row_sizes all = nmt_sizes_of_rows(page, rows);
    const struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_METRIC);
    const size_t shown = nmt_page_limit(page, ranking.count, usual);
    struct nmt_grid grid = {page, .columns = {{"Live", NMT_COLUMN_BYTES, false},
                                              {"Blocks", NMT_COLUMN_COUNT, false},
                                              {"Block size", NMT_COLUMN_WORD, false},
                                              {"Stack", NMT_COLUMN_NAME, false}}};
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_row *row = ranking.at[i].row;
        const struct nmt_row_sizes sizes = nmt_sizes_of_row(all, (size_t)(row - rows.at));
        const char *stack = nmt_text_outline(page, page->snapshot->sites.at[row->source].stack,
                                             nmt_page_columns(page) - FIGURES_COLUMNS);
        if (sizes.count != 1)
            add_line(&grid, row->values[NMT_METRIC_LIVE_BYTES], row->values[NMT_METRIC_LIVE_BLOCKS],
                     "all", stack);
        NMT_EACH (size, sizes) {
            const char *range = nmt_size_range_name(page, size->range);
            add_line(&grid, size->live_bytes, size->live_blocks,
                     sizes.count == 1 ? range : nmt_page_text(page, "  %s", range),
                     sizes.count == 1 ? stack : "");
        }
    }
    nmt_grid_print(&grid);
    nmt_text_left_out(page, ranking.count - shown);
}
