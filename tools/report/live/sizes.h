/* The sizes of a running process's live blocks, from the block tables in its memory. */
#ifndef NMT_REPORT_LIVE_SIZES_H
#define NMT_REPORT_LIVE_SIZES_H

#include "report/snapshot.h"

/* For a snapshot with detail that has just been read. Takes time in proportion to the heap, and the
 * permission to trace the process; without that, or if pid is 0, the snapshot stays as it is. */
void nmt_count_live_sizes(struct nmt_snapshot *snapshot, pid_t pid);

#endif
