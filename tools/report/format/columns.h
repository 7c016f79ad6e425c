/* Named columns of integers, packed to lie in a web page: base64 of a zlib stream. A column is its
 * name, its length and its values. Numbers are zigzag varints, and text ends with a NUL. Only the
 * column "texts" holds text. web/columns.js reads them. */
#ifndef NMT_REPORT_FORMAT_COLUMNS_H
#define NMT_REPORT_FORMAT_COLUMNS_H

#include "report/format/page.h"

struct nmt_columns;

/* They go to the page's output. NULL if there is no memory. */
struct nmt_columns *nmt_columns_open(struct nmt_page *page);
void nmt_columns_close(struct nmt_columns *columns);

/* Exactly count values must follow. */
void nmt_columns_begin(struct nmt_columns *columns, const char *name, size_t count);
void nmt_columns_put(struct nmt_columns *columns, int64_t value);
void nmt_columns_text(struct nmt_columns *columns, const char *text);

/* Writes the value of an expression for each index below count. A column of zeros is left out. */
// NOLINTBEGIN(bugprone-macro-parentheses): index is a declarator
#define NMT_COLUMN(columns, name, index, count, ...)                                               \
    do {                                                                                           \
        bool is_used_ = false;                                                                     \
        for (size_t index = 0; index < (count) && !is_used_; index++)                              \
            is_used_ = (__VA_ARGS__) != 0;                                                         \
        if (is_used_)                                                                              \
            nmt_columns_begin(columns, name, count);                                               \
        for (size_t index = 0; is_used_ && index < (count); index++)                               \
            nmt_columns_put(columns, (int64_t)(__VA_ARGS__));                                      \
    } while (0)
// NOLINTEND(bugprone-macro-parentheses)

#endif
