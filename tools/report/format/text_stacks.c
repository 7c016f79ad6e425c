/* Stacks in the text report: as gists, to fit a screen, or whole. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/format/wrappers.h"

#include <inttypes.h>
#include <string.h>

enum {
    FIGURES_COLUMNS = 28, /* about what the figures before a gist take */
    PLACE_COLUMNS = 18,
    MIN_NAME_COLUMNS = 16, /* less of a longer name says nothing */
};

static const char *gist_function(struct nmt_page *page, struct nmt_gist_frame frame)
{
    page->showed_unnamed |= !page->snapshot->frames.at[frame.frame].named;
    return nmt_name_printable(page, page->snapshot->frames.at[frame.frame].function);
}

const char *nmt_text_outline(struct nmt_page *page, uint32_t stack, size_t columns)
{
    struct nmt_gist gist = nmt_stack_outline(page, stack);
    if (gist.count == 0)
        return nmt_site_mark(&(struct nmt_site){.stack = NMT_EMPTY_STACK});
    /* The frame that a filter matched may be the last, so each gets its share of the line. */
    const size_t widest =
        page->options->filter != NULL
            ? NMT_MAX(columns / gist.count, MIN_NAME_COLUMNS + strlen(" < ")) - strlen(" < ")
            : columns;
    const char *line = "";
    for (size_t i = 0; i < gist.count; i++) {
        const char *separator = i > 0 ? " < " : "";
        const char *name = nmt_name_plain(page, gist_function(page, gist.frames[i]));
        size_t used = nmt_name_columns(line) + strlen(separator);
        if (used + NMT_MIN(nmt_name_columns(name), MIN_NAME_COLUMNS) > columns)
            return nmt_page_text(page, "%s ...", line);
        line = nmt_page_text(page, "%s%s%s", line, separator,
                             nmt_name_fit(page, name, NMT_MIN(columns - used, widest)));
    }
    return line;
}

const char *nmt_text_heading(const struct nmt_page *page, enum nmt_metric metric)
{
    static const char *const headings[NMT_METRICS] = {
        [NMT_METRIC_LIVE_BYTES] = "Stacks by live bytes",
        [NMT_METRIC_LIVE_BLOCKS] = "Stacks by live blocks",
        [NMT_METRIC_TOTAL_BYTES] = "Stacks by bytes ever allocated",
        [NMT_METRIC_TOTAL_BLOCKS] = "Stacks by number of allocations",
        [NMT_METRIC_AT_PEAK] = "Stacks at the heap's peak",
        [NMT_METRIC_LOST_BYTES] = "Stacks by lost bytes",
        [NMT_METRIC_LOST_BLOCKS] = "Stacks by lost blocks",
        [NMT_METRIC_TEMPORARY] = "Stacks by temporary allocations",
        [NMT_METRIC_RESERVED] = "Stacks by reserved mappings",
        [NMT_METRIC_COMMITTED] = "Stacks by committed mappings",
    };
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (metric == NMT_METRIC_LIVE_BYTES && !snapshot->is_diff &&
        snapshot->process.state != NMT_PROCESS_RUNNING)
        return "Stacks still live at the end";
    return headings[metric];
}

const enum nmt_metric nmt_metric_companions[NMT_METRICS] = {
    [NMT_METRIC_LIVE_BYTES] = NMT_METRIC_LIVE_BLOCKS,
    [NMT_METRIC_LIVE_BLOCKS] = NMT_METRIC_LIVE_BYTES,
    [NMT_METRIC_TOTAL_BYTES] = NMT_METRIC_TOTAL_BLOCKS,
    [NMT_METRIC_TOTAL_BLOCKS] = NMT_METRIC_TOTAL_BYTES,
    [NMT_METRIC_AT_PEAK] = NMT_METRIC_LIVE_BYTES,
    [NMT_METRIC_LOST_BYTES] = NMT_METRIC_LOST_BLOCKS,
    [NMT_METRIC_LOST_BLOCKS] = NMT_METRIC_LOST_BYTES,
    [NMT_METRIC_TEMPORARY] = NMT_METRIC_TOTAL_BLOCKS,
    [NMT_METRIC_RESERVED] = NMT_METRIC_COMMITTED,
    [NMT_METRIC_COMMITTED] = NMT_METRIC_RESERVED,
};

static struct nmt_column metric_column(enum nmt_metric metric)
{
    return (struct nmt_column){nmt_metric_titles[metric],
                               nmt_metric_is_count(metric) ? NMT_COLUMN_COUNT : NMT_COLUMN_BYTES,
                               false};
}

static struct nmt_grid gist_grid(struct nmt_page *page, struct nmt_column first,
                                 enum nmt_metric metric, struct nmt_column second,
                                 const char *title)
{
    return (struct nmt_grid){page, .columns = {first,
                                               nmt_error_column(metric),
                                               {"", NMT_COLUMN_SHARE, true},
                                               second,
                                               {"", NMT_COLUMN_WORD, true},
                                               {title, NMT_COLUMN_NAME, false},
                                               {"", NMT_COLUMN_ASIDE, true}}};
}

/* What stands to the left of a gist's first line. */
struct figures {
    int64_t first, error, second;
    const char *fate;
};
static const struct figures no_figures = {NMT_BLANK, NMT_BLANK, NMT_BLANK, ""};

static void add_line(struct nmt_grid *grid, struct figures figures, const char *function,
                     const char *place)
{
    nmt_grid_number(grid, figures.first);
    nmt_grid_number(grid, figures.error);
    nmt_grid_number(grid, figures.first);
    nmt_grid_number(grid, figures.second);
    nmt_grid_text(grid, figures.fate);
    nmt_grid_text(grid, function);
    nmt_grid_text(grid, place);
}

/* Names the wrapper that was looked through. */
static const char *with_wrapper(struct nmt_page *page, const char *owner, const char *place,
                                uint32_t wrapper)
{
    if (wrapper == NMT_EMPTY_STACK)
        return owner;
    const char *name = nmt_name_printable(page, nmt_node_frame(page->snapshot, wrapper)->function);
    size_t room = nmt_page_columns(page) - FIGURES_COLUMNS - strlen(" (via )  ") -
                  NMT_MIN(nmt_name_columns(place), PLACE_COLUMNS);
    owner = nmt_name_plain(page, owner);
    room -= NMT_MIN(nmt_name_columns(owner), room);
    if (room < NMT_MIN(nmt_name_columns(name), MIN_NAME_COLUMNS))
        return owner;
    return nmt_page_text(page, "%s (via %s)", owner,
                         nmt_name_fit(page, nmt_name_plain(page, name), room));
}

static const char *category_tag(struct nmt_page *page, const struct nmt_site *site)
{
    const char *path = page->snapshot->categories.at[site->category].path;
    return site->category != NMT_ALL ? nmt_page_text(page, " [%s]", nmt_name_printable(page, path))
                                     : "";
}

struct nmt_gist_lines nmt_text_gist_lines(struct nmt_page *page, const struct nmt_site *site)
{
    struct nmt_gist gist = nmt_stack_gist(page, site->stack);
    struct nmt_gist_lines lines = {.count = gist.count};
    for (size_t i = 0; i < gist.count; i++) {
        const char *place = nmt_frame_place(page, &page->snapshot->frames.at[gist.frames[i].frame]);
        const char *name = gist_function(page, gist.frames[i]);
        name = i == 0 ? nmt_page_text(page, "%s%s", with_wrapper(page, name, place, gist.wrapper),
                                      category_tag(page, site))
                      : nmt_page_text(page, "  %s%s", gist.frames[i].after_gap ? "... " : "", name);
        lines.at[i] = (struct nmt_gist_line){name, place};
    }
    const char *mark = nmt_site_mark(site);
    if (gist.count == 0)
        lines.at[lines.count++] =
            (struct nmt_gist_line){nmt_page_text(page, "%s%s", mark, category_tag(page, site)), ""};
    else if (gist.reaches_end && mark != NULL)
        lines.at[lines.count++] = (struct nmt_gist_line){nmt_page_text(page, "  %s", mark), ""};
    return lines;
}

static void add_gist(struct nmt_grid *grid, struct figures figures, const struct nmt_site *site)
{
    const struct nmt_gist_lines lines = nmt_text_gist_lines(grid->page, site);
    for (size_t i = 0; i < lines.count; i++, figures = no_figures)
        add_line(grid, figures, lines.at[i].text, lines.at[i].place);
}

static struct figures figures_of(const struct nmt_row *row, enum nmt_metric metric)
{
    return (struct figures){row->values[metric], nmt_error_of(row->variances, metric),
                            row->values[nmt_metric_companions[metric]], nmt_row_fate(row, metric)};
}

/* Which ranks to show: the first head and the last tail, which in a diff shrank the most. */
struct selection {
    size_t head, tail;
};

static struct selection select_ranks(struct nmt_page *page, struct nmt_ranking ranking,
                                     size_t usual)
{
    size_t shown = nmt_page_limit(page, ranking.count, usual), tail = 0;
    /* A fall takes the place of a smaller rise, but rises keep half of the places. */
    while (tail < shown) {
        int64_t rise = ranking.at[shown - 1 - tail].value,
                fall = -ranking.at[ranking.count - 1 - tail].value;
        if (rise > 0 && (fall <= rise || tail >= shown / 2))
            break;
        tail++;
    }
    return (struct selection){shown - tail, tail};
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
        return nmt_text_heading(page, metric);
    return nmt_page_text(page, "%s: top %zu of %s", nmt_text_heading(page, metric), shown,
                         nmt_count((int64_t)ranking.count).text);
}

static void add_outline(struct nmt_grid *grid, struct figures figures, const struct nmt_site *site)
{
    size_t room = nmt_page_columns(grid->page) - FIGURES_COLUMNS - strlen(" ...");
    add_line(grid, figures, nmt_text_outline(grid->page, site->stack, room), "");
}

static void print_gists(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                        size_t usual,
                        void (*add)(struct nmt_grid *, struct figures, const struct nmt_site *))
{
    struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_METRIC);
    struct selection selection = select_ranks(page, ranking, usual);
    struct nmt_grid grid =
        gist_grid(page, metric_column(metric), metric, metric_column(nmt_metric_companions[metric]),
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

void nmt_text_outlines(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                       size_t usual)
{
    print_gists(page, rows, metric, usual, add_outline);
}

void nmt_text_growth(struct nmt_page *page, const bool *kept, size_t usual)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_grid grid = gist_grid(
        page, (struct nmt_column){"Grown", NMT_COLUMN_BYTES, false}, NMT_METRIC_LIVE_BYTES,
        (struct nmt_column){"Per second", NMT_COLUMN_BYTES, false}, "Stacks that grow steadily");
    size_t left = nmt_page_limit(page, snapshot->growth.count, usual);
    NMT_EACH (growth, snapshot->growth) {
        if (left == 0 || !kept[growth->site])
            continue;
        left--;
        const struct nmt_site *site = &snapshot->sites.at[growth->site];
        add_gist(&grid,
                 (struct figures){growth->grown_bytes,
                                  nmt_error_of(site->variances, NMT_METRIC_LIVE_BYTES),
                                  growth->bytes_per_second, ""},
                 site);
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

/* "40%: 8.0 MiB live in 2 blocks; ...", where the part that holds the metric comes first. */
static void print_figures(struct nmt_page *page, const struct nmt_row *row, enum nmt_metric metric,
                          int64_t whole)
{
    static const struct clause {
        enum nmt_metric figure, blocks; /* blocks is NMT_METRICS if there are none */
        const char *word;
        bool is_minor; /* left out where it is 0 */
    } heap[] = {{NMT_METRIC_LOST_BYTES, NMT_METRIC_LOST_BLOCKS, "lost", true},
                {NMT_METRIC_LIVE_BYTES, NMT_METRIC_LIVE_BLOCKS, "live", false},
                {NMT_METRIC_AT_PEAK, NMT_METRICS, "at peak", false},
                {NMT_METRIC_TOTAL_BYTES, NMT_METRIC_TOTAL_BLOCKS, "allocated", false},
                {NMT_METRIC_TEMPORARY, NMT_METRICS, "temporary", true}},
      mapped[] = {{NMT_METRIC_RESERVED, NMT_METRICS, "reserved", false},
                  {NMT_METRIC_COMMITTED, NMT_METRICS, "committed", false}};
    const struct clause *clauses = nmt_metric_is_mapped(metric) ? mapped : heap;
    size_t count = clauses == mapped ? NMT_COUNT_OF(mapped) : NMT_COUNT_OF(heap), first = 0;
    while (clauses[first].figure != metric && clauses[first].blocks != metric)
        first++;

    struct nmt_figure share = nmt_share(row->values[metric], whole);
    const char *lead = page->snapshot->is_diff ? nmt_row_fate(row, metric) : share.text;
    fprintf(page->out, "\n%s%s%s", nmt_page_style(page, NMT_STYLE_BOLD), lead,
            *lead != '\0' ? ": " : "");
    for (size_t i = 0; i < count; i++) {
        const struct clause *clause = &clauses[(first + i) % count];
        int64_t value = row->values[clause->figure];
        if (clause->is_minor && i > 0 && value == 0)
            continue;
        int64_t error = nmt_error_of(row->variances, clause->figure);
        fprintf(page->out, "%s%s", i > 0 ? "; " : "",
                (nmt_metric_is_count(clause->figure) ? nmt_page_count : nmt_page_bytes)(page, value)
                    .text);
        if (error != 0)
            fprintf(page->out, " +/- %s", nmt_bytes(error, page->options->scale).text);
        fprintf(page->out, " %s", clause->word);
        if (clause->blocks != NMT_METRICS)
            fprintf(page->out, " in %s",
                    nmt_page_counted(page, row->values[clause->blocks], "block").text);
        if (i == 0)
            fputs(nmt_page_style(page, NMT_STYLE_PLAIN), page->out);
    }
}

/* lines remembers each frame's line: a million stacks share a few thousand. */
static void print_frames(struct nmt_page *page, const char **lines, const struct nmt_site *site)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    uint32_t node = page->options->detail ? site->stack : nmt_stack_first_shown(page, site->stack);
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
