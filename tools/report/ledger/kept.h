/* The way from a dead process's id to the recording that `nmt serve` keeps of it. That is a link in
 * the ledger folder, so it serves wherever the recordings are, and goes at a boot, as PIDs do. */
#ifndef NMT_REPORT_LEDGER_KEPT_H
#define NMT_REPORT_LEDGER_KEPT_H

#include "report/process_id.h"

/* recording is absolute. A failure leaves it to be found by its path. */
void nmt_kept_link(nmt_process_id id, const struct nmt_proc_identity *identity,
                   const char *recording);
void nmt_kept_unlink(nmt_process_id id, const struct nmt_proc_identity *identity);

struct nmt_kept {
    struct nmt_proc_identity identity;
    char recording[PATH_MAX];
};

/* Of the last process that had the id. */
bool nmt_kept_find(nmt_process_id id, struct nmt_kept *kept);

/* How many recordings have a link that we can see. */
size_t nmt_kept_count(void);

#endif
