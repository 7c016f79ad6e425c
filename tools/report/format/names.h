/* Untrusted names, made safe to show. A byte that cannot stay becomes the four characters \xNN.
 * A result is the argument itself, or belongs to the page. */
#ifndef NMT_REPORT_FORMAT_NAMES_H
#define NMT_REPORT_FORMAT_NAMES_H

#include "report/format/page.h"

/* Valid UTF-8, for formats that have their own way to quote control characters. */
const char *nmt_name_utf8(struct nmt_page *page, const char *name);
/* Valid UTF-8 with nothing that moves the cursor, breaks the line or reverses its direction. */
const char *nmt_name_printable(struct nmt_page *page, const char *name);
/* The printable last part of a path. */
const char *nmt_name_base(struct nmt_page *page, const char *path);

/* A printable command line whose program has lost its folder, unless the page is in detail. */
const char *nmt_name_command(struct nmt_page *page, const char *command);

/* These take printable names. */
size_t nmt_name_columns(const char *name);
/* Without template arguments. */
const char *nmt_name_plain(struct nmt_page *page, const char *name);
/* Drops template arguments, then the middle, until it fits. */
const char *nmt_name_fit(struct nmt_page *page, const char *name, size_t columns);

/* Numbers distinct names from 0, for formats with a table of strings. It copies none of them. */
struct nmt_name_list {
    NMT_ARRAY(const char *) all;
    struct nmt_row_index index;
};

uint32_t nmt_name_number(struct nmt_page *page, struct nmt_name_list *list, const char *name);
void nmt_name_list_free(struct nmt_name_list *list);

/* Where a frame's code is: "file.c:12", else its library, else "" if its name says so already. */
const char *nmt_frame_place(struct nmt_page *page, const struct nmt_frame *frame);
/* What stands in for the missing outer frames of a site's stack, or NULL if it is whole. */
const char *nmt_site_mark(const struct nmt_site *site);

#endif
