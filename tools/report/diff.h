/* What changed between two snapshots, of one process or of different runs. */
#ifndef NMT_REPORT_DIFF_H
#define NMT_REPORT_DIFF_H

#include "report/snapshot.h"

/* A snapshot with is_diff set, or NULL if there is no memory. It has every category and site of
 * either input, changed or not. Frames match by symbol: where a function's build differs between
 * the two, all of its frames count as one, with no line or offset. */
struct nmt_snapshot *nmt_diff_snapshots(const struct nmt_snapshot *before,
                                        const struct nmt_snapshot *after);

#endif
