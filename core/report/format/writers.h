/* One entry for each format. */
#ifndef NMT_REPORT_WRITERS_H
#define NMT_REPORT_WRITERS_H

#include "report/format/page.h"

void nmt_write_text(struct nmt_page *page);
void nmt_write_summary(struct nmt_page *page);
void nmt_write_folded(struct nmt_page *page);

#endif
