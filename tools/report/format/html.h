/* The parts of the HTML report. web/types.d.ts describes what they write. */
#ifndef NMT_REPORT_FORMAT_HTML_H
#define NMT_REPORT_FORMAT_HTML_H

#include "report/format/json_values.h"

/* html_text.c: adds the title, the totals and the small tables, as the text report has them. */
void nmt_html_add_text(struct nmt_page *page, json_t *report);

/* html_profile.c: writes every stack that passes the filter, and the categories. */
void nmt_html_write_profile(struct nmt_page *page);

#endif
