/* Tells when a live process holds far more memory than its snapshot can explain. */
#ifndef NMT_REPORT_LIVE_UNSEEN_H
#define NMT_REPORT_LIVE_UNSEEN_H

#include "report/proc.h"
#include "report/snapshot.h"

/* Adds a warning if so. The kernel's figures are from before the snapshot was taken, so that growth
 * during the reading raises no alarm. */
void nmt_warn_of_unseen_memory(struct nmt_snapshot *snapshot, pid_t pid,
                               struct nmt_proc_memory before);

#endif
