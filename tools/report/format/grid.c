#include "report/format/grid.h"

#include "base/compiler.h"
#include "report/format/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP = 2,
    MIN_NAME_COLUMNS = 16,
    MIN_FIGURE_COLUMNS = 9, /* so that the columns of all tables line up */
};

struct layout {
    size_t count;
    size_t widths[NMT_GRID_MAX_COLUMNS]; /* 0 if left out */
};

void nmt_grid_number(struct nmt_grid *grid, int64_t number)
{
    nmt_page_push(grid->page, &grid->cells, (union nmt_grid_cell){.number = number});
}

void nmt_grid_text(struct nmt_grid *grid, const char *text)
{
    nmt_page_push(grid->page, &grid->cells, (union nmt_grid_cell){.text = text});
}

static bool holds_text(const struct nmt_column *column)
{
    return column->kind >= NMT_COLUMN_NAME;
}

static bool may_shrink(const struct nmt_column *column)
{
    return column->kind == NMT_COLUMN_NAME || column->kind == NMT_COLUMN_ASIDE;
}

static const char *cell_text(const struct nmt_grid *grid, const struct nmt_column *column,
                             union nmt_grid_cell cell, struct nmt_figure *room)
{
    if (holds_text(column))
        return cell.text;
    if (cell.number == NMT_BLANK)
        return "";
    if (column->kind == NMT_COLUMN_BYTES)
        *room = nmt_page_bytes(grid->page, cell.number);
    else if (column->kind == NMT_COLUMN_COUNT)
        *room = nmt_page_count(grid->page, cell.number);
    else if (column->kind == NMT_COLUMN_BYTES_ERROR)
        *room = nmt_bytes(cell.number, grid->page->options->scale);
    else if (column->kind == NMT_COLUMN_COUNT_ERROR)
        *room = nmt_count(cell.number);
    else
        *room = nmt_share(cell.number, grid->page->snapshot->is_diff ? 0 : grid->whole);
    return room->text;
}

static size_t natural_width(const struct nmt_grid *grid, size_t index, size_t count)
{
    const struct nmt_column *column = &grid->columns[index];
    size_t width = NMT_MAX(strlen(column->title), 1);
    bool needed = !column->optional;
    for (size_t i = index; i < grid->cells.count; i += count) {
        struct nmt_figure room;
        const char *text = cell_text(grid, column, grid->cells.at[i], &room);
        size_t columns = nmt_name_columns(text);
        width = NMT_MAX(width, columns);
        needed |= columns > 0 && (holds_text(column) || grid->cells.at[i].number != 0);
    }
    if (!holds_text(column))
        width =
            NMT_MAX(width, column->kind == NMT_COLUMN_SHARE ? strlen("100%") : MIN_FIGURE_COLUMNS);
    return needed ? width : 0;
}

/* The column of names that can best spare room, or layout->count. An aside counts double. */
static size_t roomiest(const struct nmt_grid *grid, const struct layout *layout)
{
    size_t best = layout->count, most = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const struct nmt_column *column = &grid->columns[i];
        size_t width = layout->widths[i],
               room = column->kind == NMT_COLUMN_ASIDE ? 2 * width : width;
        if (may_shrink(column) && width > NMT_MAX(MIN_NAME_COLUMNS, strlen(column->title)) &&
            room > most) {
            best = i;
            most = room;
        }
    }
    return best;
}

static struct layout lay_out(const struct nmt_grid *grid)
{
    struct layout layout = {0};
    while (grid->columns[layout.count].title != NULL)
        layout.count++;
    size_t total = 0, limit = nmt_page_columns(grid->page) + GAP;
    for (size_t i = 0; i < layout.count; i++) {
        layout.widths[i] = natural_width(grid, i, layout.count);
        total += layout.widths[i] != 0 ? layout.widths[i] + GAP : 0;
    }
    for (; total > limit && !grid->page->options->detail; total--) {
        size_t column = roomiest(grid, &layout);
        if (column == layout.count)
            break;
        layout.widths[column]--;
    }
    return layout;
}

/* cells is NULL for the titles. Padding is owed until text follows, so no line ends in blanks. */
static void print_row(const struct nmt_grid *grid, const struct layout *layout,
                      const union nmt_grid_cell *cells)
{
    size_t owed = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const struct nmt_column *column = &grid->columns[i];
        size_t width = layout->widths[i];
        if (width == 0)
            continue;
        struct nmt_figure room;
        const char *text = cells != NULL ? cell_text(grid, column, cells[i], &room) : column->title;
        if (may_shrink(column))
            text = nmt_name_fit(grid->page, text, width);
        size_t used = nmt_name_columns(text), spare = width - NMT_MIN(used, width);
        owed += holds_text(column) ? 0 : spare;
        if (*text != '\0') {
            enum nmt_style style =
                column->kind == NMT_COLUMN_ASIDE ? NMT_STYLE_DIM : NMT_STYLE_PLAIN;
            nmt_page_print(grid->page, cells != NULL ? style : NMT_STYLE_BOLD, "%*s%s", (int)owed,
                           "", text);
            owed = 0;
        }
        owed += GAP + (holds_text(column) ? spare : 0);
    }
    fputc('\n', grid->page->out);
}

void nmt_grid_print(struct nmt_grid *grid)
{
    const bool has_rows = grid->cells.count > 0 && !grid->page->out_of_memory;
    if (has_rows && grid->page->collector != NULL) {
        grid->page->collector->grid(grid->page->collector, grid);
    } else if (has_rows) {
        struct layout layout = lay_out(grid);
        fputc('\n', grid->page->out);
        print_row(grid, &layout, NULL);
        for (size_t i = 0; i < grid->cells.count; i += layout.count)
            print_row(grid, &layout, &grid->cells.at[i]);
    }
    free(grid->cells.at);
}
