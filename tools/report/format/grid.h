/* A table of text, aligned and fitted to the page. */
#ifndef NMT_REPORT_FORMAT_GRID_H
#define NMT_REPORT_FORMAT_GRID_H

#include "report/format/page.h"

enum nmt_column_kind {
    NMT_COLUMN_BYTES,
    NMT_COLUMN_COUNT,
    NMT_COLUMN_BYTES_ERROR, /* these two have no sign, even in a diff */
    NMT_COLUMN_COUNT_ERROR,
    NMT_COLUMN_SHARE, /* of the grid's whole */
    NMT_COLUMN_NAME,  /* printable text, shortened if need be */
    NMT_COLUMN_ASIDE, /* the same, but dim */
    NMT_COLUMN_WORD,  /* text that is never shortened */
};

struct nmt_column {
    const char *title;
    enum nmt_column_kind kind;
    bool optional; /* left out if it holds only zeros and blanks */
};

#define NMT_BLANK INT64_MIN

union nmt_grid_cell {
    int64_t number;
    const char *text;
};

enum { NMT_GRID_MAX_COLUMNS = 16 };

struct nmt_grid {
    struct nmt_page *page;
    struct nmt_column columns[NMT_GRID_MAX_COLUMNS + 1]; /* up to one with no title */
    int64_t whole;
    NMT_ARRAY(union nmt_grid_cell) cells;
};

/* For the error of a metric's estimates. It is left out if all are exact. */
static inline struct nmt_column nmt_error_column(enum nmt_metric metric)
{
    return (struct nmt_column){
        "+/-", nmt_metric_is_count(metric) ? NMT_COLUMN_COUNT_ERROR : NMT_COLUMN_BYTES_ERROR, true};
}

/* Each fills the next cell, row by row. The text must last until the grid is printed. */
void nmt_grid_number(struct nmt_grid *grid, int64_t number);
void nmt_grid_text(struct nmt_grid *grid, const char *text);

/* Prints an empty line and the table, unless it has no rows. Releases the cells. */
void nmt_grid_print(struct nmt_grid *grid);

#endif
