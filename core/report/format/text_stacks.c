/* Stacks in the text report: as gists, to fit a screen, or whole. */
#include "os/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/format/wrappers.h"

#include <inttypes.h>

enum {
    FIGURES_COLUMNS = 26, /* about what the figures before a gist take */
    PLACE_COLUMNS = 22,
};

static const char *gist_function(struct nmt_page *page, struct nmt_gist_frame frame)
{
    return nmt_name_printable(page, page->snapshot->frames.at[frame.frame].function);
}

const char *nmt_text_gist(struct nmt_page *page, uint32_t stack, size_t columns)
{
    struct nmt_gist gist = nmt_stack_gist(page, stack);
    if (gist.count == 0)
        return nmt_site_mark(&(struct nmt_site){.stack = NMT_EMPTY_STACK});
    const char *line = nmt_name_fit(page, gist_function(page, gist.frames[0]), columns);
    for (size_t i = 1; i < gist.count; i++) {
        const char *caller = nmt_name_fit(page, gist_function(page, gist.frames[i]), columns / 2);
        const char *longer = nmt_page_text(page, "%s < %s", line, caller);
        if (nmt_name_columns(longer) > columns)
            break;
        line = longer;
    }
    return line;
}

static const char *heading(const struct nmt_page *page, enum nmt_metric metric)
{
    static const char *const headings[NMT_METRICS] = {
        [NMT_METRIC_LIVE_BYTES] = "Live memory",
        [NMT_METRIC_LIVE_BLOCKS] = "Live blocks",
        [NMT_METRIC_TOTAL_BYTES] = "Bytes ever allocated",
        [NMT_METRIC_TOTAL_BLOCKS] = "Blocks ever allocated",
        [NMT_METRIC_AT_PEAK] = "Live at the heap's peak",
        [NMT_METRIC_RESERVED] = "Reserved mappings",
        [NMT_METRIC_COMMITTED] = "Committed mappings",
    };
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (metric == NMT_METRIC_LIVE_BYTES && !snapshot->is_diff &&
        snapshot->process.state != NMT_PROCESS_RUNNING)
        return "Still live at the end";
    return headings[metric];
}

/* The figure that best explains another. */
static const enum nmt_metric companions[NMT_METRICS] = {
    [NMT_METRIC_LIVE_BYTES] = NMT_METRIC_LIVE_BLOCKS,
    [NMT_METRIC_LIVE_BLOCKS] = NMT_METRIC_LIVE_BYTES,
    [NMT_METRIC_TOTAL_BYTES] = NMT_METRIC_TOTAL_BLOCKS,
    [NMT_METRIC_TOTAL_BLOCKS] = NMT_METRIC_TOTAL_BYTES,
    [NMT_METRIC_AT_PEAK] = NMT_METRIC_LIVE_BYTES,
    [NMT_METRIC_RESERVED] = NMT_METRIC_COMMITTED,
    [NMT_METRIC_COMMITTED] = NMT_METRIC_RESERVED,
};

static struct nmt_column metric_column(enum nmt_metric metric, bool optional)
{
    return (struct nmt_column){nmt_metric_titles[metric],
                               nmt_metric_is_count(metric) ? NMT_COLUMN_COUNT : NMT_COLUMN_BYTES,
                               optional};
}

static struct nmt_grid gist_grid(struct nmt_page *page, struct nmt_column first,
                                 struct nmt_column second, const char *title)
{
    return (struct nmt_grid){page, .columns = {first,
                                               {"", NMT_COLUMN_SHARE, true},
                                               second,
                                               {"", NMT_COLUMN_WORD, true},
                                               {title, NMT_COLUMN_NAME, false},
                                               {"", NMT_COLUMN_ASIDE, true}}};
}

/* What stands to the left of a gist's first line. */
struct figures {
    int64_t first, second;
    const char *fate;
};
static const struct figures no_figures = {NMT_BLANK, NMT_BLANK, ""};

static void add_line(struct nmt_grid *grid, struct figures figures, const char *function,
                     const char *place)
{
    nmt_grid_number(grid, figures.first);
    nmt_grid_number(grid, figures.first);
    nmt_grid_number(grid, figures.second);
    nmt_grid_text(grid, figures.fate);
    nmt_grid_text(grid, function);
    nmt_grid_text(grid, place);
}

/* Names the wrapper that was looked through, if there is room. */
static const char *with_wrapper(struct nmt_page *page, const char *owner, uint32_t wrapper)
{
    if (wrapper == NMT_EMPTY_STACK)
        return owner;
    size_t room = nmt_page_columns(page) - FIGURES_COLUMNS - PLACE_COLUMNS;
    const char *name = nmt_name_printable(page, nmt_node_frame(page->snapshot, wrapper)->function);
    const char *both =
        nmt_page_text(page, "%s (via %s)", nmt_name_plain(page, owner), nmt_name_plain(page, name));
    return nmt_name_columns(both) <= room ? both : owner;
}

static const char *category_tag(struct nmt_page *page, const struct nmt_site *site)
{
    const char *path = page->snapshot->categories.at[site->category].path;
    return site->category != NMT_ALL ? nmt_page_text(page, " [%s]", nmt_name_printable(page, path))
                                     : "";
}

static void add_gist(struct nmt_grid *grid, struct figures figures, const struct nmt_site *site)
{
    struct nmt_page *page = grid->page;
    struct nmt_gist gist = nmt_stack_gist(page, site->stack);
    for (size_t i = 0; i < gist.count; i++, figures = no_figures) {
        const char *name = gist_function(page, gist.frames[i]);
        name = i == 0 ? nmt_page_text(page, "%s%s", with_wrapper(page, name, gist.wrapper),
                                      category_tag(page, site))
                      : nmt_page_text(page, "  %s%s", gist.frames[i].after_gap ? "... " : "", name);
        add_line(grid, figures, name,
                 nmt_frame_place(page, &page->snapshot->frames.at[gist.frames[i].frame]));
    }
    const char *mark = nmt_site_mark(site);
    if (gist.count == 0)
        add_line(grid, figures, nmt_page_text(page, "%s%s", mark, category_tag(page, site)), "");
    else if (gist.reaches_end && mark != NULL)
        add_line(grid, no_figures, nmt_page_text(page, "  %s", mark), "");
}

static struct figures figures_of(const struct nmt_row *row, enum nmt_metric metric)
{
    return (struct figures){row->values[metric], row->values[companions[metric]],
                            nmt_row_fate(row, metric)};
}

/* Which ranks to show: the first head and the last tail. A diff spares some for what shrank. */
struct selection {
    size_t head, tail;
};

static struct selection select_ranks(struct nmt_page *page, struct nmt_ranking ranking,
                                     size_t usual)
{
    size_t shown = nmt_page_limit(page, ranking.count, usual), shrank = 0;
    while (shrank < ranking.count && ranking.at[ranking.count - 1 - shrank].value < 0)
        shrank++;
    size_t head = NMT_MIN(ranking.count - shrank, shown - NMT_MIN(shrank, shown / 3));
    return (struct selection){head, shown - head};
}

static bool is_selected(struct selection selection, struct nmt_ranking ranking, size_t rank)
{
    return rank < selection.head || rank >= ranking.count - selection.tail;
}

static const char *title(struct nmt_page *page, enum nmt_metric metric, struct nmt_ranking ranking,
                         struct selection selection)
{
    size_t shown = selection.head + selection.tail;
    if (shown == ranking.count)
        return heading(page, metric);
    return nmt_page_text(page, "%s: top %zu of %s", heading(page, metric), shown,
                         nmt_count((int64_t)ranking.count).text);
}

static void add_gist_line(struct nmt_grid *grid, struct figures figures,
                          const struct nmt_site *site)
{
    size_t room = nmt_page_columns(grid->page) - FIGURES_COLUMNS - 2;
    add_line(grid, figures, nmt_text_gist(grid->page, site->stack, room), "");
}

static void print_gists(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                        size_t usual,
                        void (*add)(struct nmt_grid *, struct figures, const struct nmt_site *))
{
    struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_METRIC);
    struct selection selection = select_ranks(page, ranking, usual);
    struct nmt_grid grid =
        gist_grid(page, metric_column(metric, false), metric_column(companions[metric], true),
                  title(page, metric, ranking, selection));
    grid.whole = ranking.total;
    for (size_t i = 0; i < ranking.count; i++) {
        const struct nmt_row *row = ranking.at[i].row;
        if (is_selected(selection, ranking, i))
            add(&grid, figures_of(row, metric), &page->snapshot->sites.at[row->source]);
    }
    nmt_grid_print(&grid);
}

void nmt_text_gists(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                    size_t usual)
{
    print_gists(page, rows, metric, usual, add_gist);
}

void nmt_text_gist_lines(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                         size_t usual)
{
    print_gists(page, rows, metric, usual, add_gist_line);
}

void nmt_text_growth(struct nmt_page *page, const bool *kept, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_grid grid =
        gist_grid(page, (struct nmt_column){"Grown", NMT_COLUMN_BYTES, false},
                  (struct nmt_column){"Per second", NMT_COLUMN_BYTES, false}, "Growing steadily");
    size_t left = nmt_page_limit(page, snapshot->growth.count, usual);
    NMT_EACH (growth, snapshot->growth) {
        if (left == 0 || !kept[growth->site])
            continue;
        left--;
        add_gist(&grid, (struct figures){growth->grown_bytes, growth->bytes_per_second, ""},
                 &snapshot->sites.at[growth->site]);
    }
    nmt_grid_print(&grid);
}

static const char *frame_line(struct nmt_page *page, const struct nmt_frame *frame)
{
    const char *function = nmt_name_printable(page, frame->function);
    const char *place = nmt_frame_place(page, frame);
    if (page->options->detail && frame->named && *frame->module != '\0')
        place = nmt_page_text(page, "%s%s%s+0x%" PRIx64, *frame->file != '\0' ? place : "",
                              *frame->file != '\0' ? " " : "", nmt_name_base(page, frame->module),
                              frame->offset);
    if (!page->options->detail)
        function = nmt_name_fit(page, function, nmt_page_columns(page) - PLACE_COLUMNS);
    if (*place == '\0')
        return nmt_page_text(page, "    %s\n", function);
    return nmt_page_text(page, "    %s  %s%s%s%s\n", function, nmt_page_style(page, NMT_STYLE_DIM),
                         place, frame->inlined ? " (inlined)" : "",
                         nmt_page_style(page, NMT_STYLE_PLAIN));
}

static void print_figures(struct nmt_page *page, const struct nmt_row *row, enum nmt_metric metric,
                          int64_t whole)
{
    const int64_t *values = row->values;
    struct nmt_figure share = nmt_share(values[metric], page->snapshot->is_diff ? 0 : whole);
    const char *aside = *share.text != '\0' ? share.text : nmt_row_fate(row, metric);
    nmt_page_print(page, NMT_STYLE_BOLD, "\n%s%s%s:",
                   nmt_metric_is_count(metric)
                       ? nmt_page_counted(page, values[metric], "block").text
                       : nmt_page_bytes(page, values[metric]).text,
                   *aside != '\0' ? ", " : "", aside);
    if (nmt_metric_is_mapped(metric))
        fprintf(page->out, " %s reserved, %s committed",
                nmt_page_bytes(page, values[NMT_METRIC_RESERVED]).text,
                nmt_page_bytes(page, values[NMT_METRIC_COMMITTED]).text);
    else
        fprintf(page->out, " %s live in %s, %s at peak, %s allocated in %s",
                nmt_page_bytes(page, values[NMT_METRIC_LIVE_BYTES]).text,
                nmt_page_counted(page, values[NMT_METRIC_LIVE_BLOCKS], "block").text,
                nmt_page_bytes(page, values[NMT_METRIC_AT_PEAK]).text,
                nmt_page_bytes(page, values[NMT_METRIC_TOTAL_BYTES]).text,
                nmt_page_count(page, values[NMT_METRIC_TOTAL_BLOCKS]).text);
}

/* lines remembers each frame's line: a million stacks share a few thousand. */
static void print_frames(struct nmt_page *page, const char **lines, const struct nmt_site *site)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    uint32_t node = page->options->detail ? site->stack : nmt_stack_owner(page, site->stack).node;
    for (; node != NMT_EMPTY_STACK; node = snapshot->nodes.at[node].parent) {
        uint32_t frame = snapshot->nodes.at[node].frame;
        if (lines[frame] == NULL)
            lines[frame] = frame_line(page, &snapshot->frames.at[frame]);
        fputs_unlocked(lines[frame], page->out);
    }
    if (nmt_site_mark(site) != NULL)
        fprintf(page->out, "    %s\n", nmt_site_mark(site));
}

void nmt_text_stacks(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                     size_t usual)
{
    struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_METRIC);
    const char **lines = nmt_page_zeroed(page, page->snapshot->frames.count, sizeof *lines);
    if (ranking.count == 0 || lines == NULL)
        return;
    struct selection selection = select_ranks(page, ranking, usual);
    nmt_page_print(page, NMT_STYLE_BOLD, "\n%s (innermost frame first)\n",
                   title(page, metric, ranking, selection));
    for (size_t i = 0; i < ranking.count; i++) {
        if (!is_selected(selection, ranking, i))
            continue;
        const struct nmt_site *site = &page->snapshot->sites.at[ranking.at[i].row->source];
        print_figures(page, ranking.at[i].row, metric, ranking.total);
        fprintf(page->out, "%s\n", category_tag(page, site));
        print_frames(page, lines, site);
    }
}
