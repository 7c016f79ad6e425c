/* Tells when a live process holds far more memory than its snapshot can explain. */
#ifndef NMT_REPORT_LIVE_UNSEEN_H
#define NMT_REPORT_LIVE_UNSEEN_H

#include "report/snapshot.h"

/* Adds a warning if so. held is nmt_proc_private_bytes() from before the snapshot was taken, so
 * that growth during the reading raises no alarm. The time does not grow with the memory. */
void nmt_warn_of_unseen_memory(struct nmt_snapshot *snapshot, pid_t pid, int64_t held);

#endif
