/* Debug files from the servers in DEBUGINFOD_URLS. */
#ifndef NMT_REPORT_SYMBOLS_DEBUGINFOD_H
#define NMT_REPORT_SYMBOLS_DEBUGINFOD_H

#include "report/symbols/search.h"

#define NMT_DEBUGINFOD_TROUBLE_BYTES 128

/* Puts our defaults in the environment, as the first fetch would. A program calls it before it
 * starts threads that name frames. */
void nmt_debuginfod_set_defaults(void);

/* A descriptor, or -1. Once the servers have failed they are not asked again for a while, and
 * trouble receives a sentence that says so. Threads take turns. */
int nmt_debuginfod_fetch(const struct nmt_file_identity *identity,
                         char trouble[NMT_DEBUGINFOD_TROUBLE_BYTES]);

#endif
