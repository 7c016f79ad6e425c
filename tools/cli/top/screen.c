#include "top/screen.h"

#include "cli.h"
#include "report/format/names.h"
#include "report/format/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_ROWS = 1000,
    MAX_STACKS = 200,
};

static bool is_in_row(struct nmt_page *page, uint32_t site, const char *name)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (page->options->view == NMT_VIEW_CATEGORY) {
        const char *path = snapshot->categories.at[snapshot->sites.at[site].category].path;
        return strcmp(*path != '\0' ? path : NMT_NO_CATEGORY_NAME, name) == 0;
    }
    enum nmt_grouping by =
        page->options->view == NMT_VIEW_LIBRARY ? NMT_BY_LIBRARY : NMT_BY_FUNCTION;
    return strcmp(nmt_site_row_name(page, &snapshot->sites.at[site], by), name) == 0;
}

static void print_stacks(struct nmt_page *page, const char *opened)
{
    struct nmt_rows all = nmt_rows_of_view(page, NMT_VIEW_STACK), rows = {.at = all.at};
    NMT_EACH (row, all) {
        if (opened == NULL || is_in_row(page, row->source, opened))
            rows.at[rows.count++] = *row;
    }
    nmt_text_stacks(page, rows, page->options->metric, MAX_STACKS);
}

static void print_table(struct nmt_page *page, struct cli_screen *screen)
{
    static const char *const titles[NMT_VIEWS] = {[NMT_VIEW_CATEGORY] = "Category",
                                                  [NMT_VIEW_FUNCTION] = "Function",
                                                  [NMT_VIEW_LIBRARY] = "Library"};
    const struct nmt_render_options *options = page->options;
    struct nmt_rows rows = nmt_rows_of_view(page, options->view);
    nmt_text_rows(page, rows, options->metric, titles[options->view], MAX_ROWS);
    struct nmt_ranking ranking = nmt_rank(page, rows, options->metric, NMT_BY_WEIGHT);
    for (size_t i = 0; i < nmt_page_limit(page, ranking.count, MAX_ROWS); i++) {
        char *name = strdup(ranking.at[i].row->name);
        if (name == NULL || !nmt_array_push(&screen->rows, name))
            cli_fail("not enough memory to draw the screen");
    }
}

struct cli_screen cli_screen_new(const struct nmt_snapshot *snapshot,
                                 const struct nmt_render_options *options, const char *opened)
{
    struct cli_screen screen = {0};
    size_t bytes;
    struct nmt_page page = {
        .out = open_memstream(&screen.text, &bytes), .snapshot = snapshot, .options = options};
    if (page.out == NULL)
        cli_fail("not enough memory to draw the screen");
    nmt_text_title(&page);
    nmt_text_totals(&page);
    nmt_text_notes(&page);
    if (opened != NULL)
        nmt_page_paragraph(&page, NMT_STYLE_PLAIN, "Opened", nmt_name_printable(&page, opened));
    if (options->filter != NULL)
        nmt_page_paragraph(&page, NMT_STYLE_PLAIN, "Filter",
                           nmt_name_printable(&page, options->filter));
    long head_end = ftell(page.out) + 1; /* each part starts with an empty line and a heading */
    if (opened != NULL || options->view == NMT_VIEW_STACK)
        print_stacks(&page, opened);
    else if (options->view == NMT_VIEW_THREAD)
        nmt_text_threads(&page, MAX_ROWS);
    else if (options->view == NMT_VIEW_SIZE)
        nmt_text_histogram(&page, options->metric);
    else
        print_table(&page, &screen);
    if (ftell(page.out) < head_end)
        fputs("\nNothing to show\n", page.out);
    page.out_of_memory |= fclose(page.out) != 0;

    for (char *rest = screen.text; !page.out_of_memory && rest != NULL && *rest != '\0';) {
        screen.head_lines += rest <= screen.text + head_end;
        nmt_page_push(&page, &screen.lines, strsep(&rest, "\n"));
    }
    struct nmt_error error;
    if (!nmt_page_close(&page, &error))
        cli_fail("%s", error.text);
    return screen;
}

void cli_screen_free(struct cli_screen *screen)
{
    NMT_EACH (name, screen->rows)
        free(*name);
    free(screen->rows.at);
    free(screen->lines.at);
    free(screen->text);
}
