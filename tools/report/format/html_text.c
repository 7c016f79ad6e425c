/* The page takes its title, its totals and its small tables from the text report's own code, so the
 * two cannot differ, and a line or column that is added there appears here too. */
#include "base/compiler.h"
#include "report/format/grid.h"
#include "report/format/html.h"
#include "report/format/text.h"

static void print_members(struct nmt_page *page, size_t usual)
{
    nmt_text_members(page, nmt_text_lead_metric(page), usual);
}

static const struct part {
    const char *view; /* where the page shows it */
    void (*print)(struct nmt_page *page, size_t usual);
} parts[] = {
    {"category", nmt_text_spaces}, {"thread", nmt_text_threads}, {"thread", nmt_text_thread_stacks},
    {"process", print_members},    {"process", nmt_text_others},
};

struct collector {
    struct nmt_collector calls;
    struct nmt_page *page;
    const char *view;
    json_t *totals, *tables;
};

static void collect_paragraph(struct nmt_collector *calls, const char *label, const char *text)
{
    struct collector *collector = (struct collector *)calls;
    nmt_json_append(collector->page, collector->totals,
                    json_pack("{ss ss}", "label", label, "text", text));
}

static json_t *column_value(const struct nmt_grid *grid, size_t index, size_t count)
{
    static const char *const kinds[] = {
        [NMT_COLUMN_BYTES] = "bytes",
        [NMT_COLUMN_COUNT] = "count",
        [NMT_COLUMN_BYTES_ERROR] = "bytes-error",
        [NMT_COLUMN_COUNT_ERROR] = "count-error",
        [NMT_COLUMN_SHARE] = "share",
        [NMT_COLUMN_NAME] = "name",
        [NMT_COLUMN_ASIDE] = "word",
        [NMT_COLUMN_WORD] = "word",
    };
    const struct nmt_column *column = &grid->columns[index];
    json_t *cells = json_array();
    for (size_t i = index; i < grid->cells.count; i += count) {
        const union nmt_grid_cell cell = grid->cells.at[i];
        nmt_json_append(grid->page, cells,
                        column->kind >= NMT_COLUMN_NAME ? json_string(cell.text)
                        : cell.number != NMT_BLANK      ? json_integer(cell.number)
                                                        : json_null());
    }
    return json_pack("{ss ss sb so}", "title", column->title, "kind", kinds[column->kind],
                     "optional", column->optional, "cells", cells);
}

static void collect_grid(struct nmt_collector *calls, const struct nmt_grid *grid)
{
    struct collector *collector = (struct collector *)calls;
    size_t count = 0;
    while (grid->columns[count].title != NULL)
        count++;
    json_t *columns = json_array();
    for (size_t i = 0; i < count; i++)
        nmt_json_append(grid->page, columns, column_value(grid, i, count));
    nmt_json_append(grid->page, collector->tables,
                    json_pack("{ss sI so}", "view", collector->view, "whole",
                              (json_int_t)grid->whole, "columns", columns));
}

/* Only the title is kept of what is printed as plain text. */
static void collect(struct nmt_page *page, struct collector *collector)
{
    nmt_text_title(page);
    fputc('\0', page->out);
    nmt_text_totals(page);
    for (size_t i = 0; i < NMT_COUNT_OF(parts); i++) {
        collector->view = parts[i].view;
        parts[i].print(page, SIZE_MAX);
    }
}

void nmt_html_add_text(struct nmt_page *page, json_t *report)
{
    FILE *const out = page->out;
    const struct nmt_render_options *const options = page->options;
    struct nmt_render_options in_full = *options;
    in_full.detail = true;
    in_full.top = 0;
    in_full.colour = false;
    struct collector collector = {
        {collect_paragraph, collect_grid}, page, "overview", json_array(), json_array()};
    char *title = NULL;
    size_t printed_bytes;
    page->out = open_memstream(&title, &printed_bytes);
    page->options = &in_full;
    page->collector = &collector.calls;
    if (page->out != NULL) {
        collect(page, &collector);
        fclose(page->out);
    }
    page->collector = NULL;
    page->options = options;
    page->out = out;
    nmt_json_set(page, report, "title", json_string(nmt_page_own(page, title)));
    nmt_json_set(page, report, "totals", collector.totals);
    nmt_json_set(page, report, "tables", collector.tables);
}
