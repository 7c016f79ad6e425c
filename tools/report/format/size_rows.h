/* The sizes of live blocks, for the formats: summed by range, or for each row of a view. */
#ifndef NMT_REPORT_FORMAT_SIZE_ROWS_H
#define NMT_REPORT_FORMAT_SIZE_ROWS_H

#include "report/format/rows.h"

/* "16-31 B", "4-8 KiB" */
const char *nmt_size_range_name(struct nmt_page *page, unsigned range);

/* A row for each range that the filter leaves anything in, smallest first; source is the range. */
struct nmt_rows nmt_rows_of_sizes(struct nmt_page *page);

/* Sizes by row and range, with the index of a row in place of each site. They belong to the page.
 */
struct nmt_row_sizes {
    const struct nmt_size_row *at;
    size_t count;
};

/* For rows from nmt_rows_of_sites(). */
struct nmt_row_sizes nmt_sizes_of_rows(struct nmt_page *page, struct nmt_rows rows);
/* The part of those that one row has. */
struct nmt_row_sizes nmt_sizes_of_row(struct nmt_row_sizes all, size_t row);

#endif
