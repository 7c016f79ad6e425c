/* Debug files from the servers in DEBUGINFOD_URLS. */
#ifndef NMT_REPORT_SYMBOLS_DEBUGINFOD_H
#define NMT_REPORT_SYMBOLS_DEBUGINFOD_H

#include "report/symbols/search.h"

/* A descriptor, or -1. Once the servers have failed they are not asked again, and *trouble is set
 * to a sentence that says so. */
int nmt_debuginfod_fetch(const struct nmt_file_identity *identity, const char **trouble);

#endif
