/* Only the kernel knows which of a process's regions other processes may map too. */
#ifndef NMT_REPORT_LIVE_SHARED_H
#define NMT_REPORT_LIVE_SHARED_H

#include "report/snapshot.h"

/* Fills shared_ranges for the snapshot's regions. */
void nmt_find_shared_ranges(struct nmt_snapshot *snapshot, pid_t live_thread);

#endif
