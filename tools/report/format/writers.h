/* One entry for each format. */
#ifndef NMT_REPORT_FORMAT_WRITERS_H
#define NMT_REPORT_FORMAT_WRITERS_H

#include "report/format/page.h"

void nmt_write_text(struct nmt_page *page);
void nmt_write_summary(struct nmt_page *page);
void nmt_write_folded(struct nmt_page *page);
void nmt_write_json(struct nmt_page *page);
void nmt_write_pprof(struct nmt_page *page);
void nmt_write_prometheus(struct nmt_page *page);
void nmt_write_html(struct nmt_page *page);

#endif
