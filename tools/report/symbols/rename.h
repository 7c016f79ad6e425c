/* Names the frames of a recording for which there were no debug files when it was made. */
#ifndef NMT_REPORT_SYMBOLS_RENAME_H
#define NMT_REPORT_SYMBOLS_RENAME_H

#include "report/symbols/symbols.h"

/* Only a module with a build id can be known again. Sites keep their rows, but not their stacks'
 * numbers. */
void nmt_symbols_rename(struct nmt_symbols *symbols, struct nmt_snapshot *snapshot);

#endif
