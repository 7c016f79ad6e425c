/* Keeps the ledgers of dead processes from filling shared memory. */
#ifndef NMT_LEDGER_LINUX_PRUNE_H
#define NMT_LEDGER_LINUX_PRUNE_H

#include "ledger/worth.h"

struct nmt_folder_contents {
    int64_t ledgers, bytes, dead_bytes;
    int64_t set_aside_bytes; /* what is left of allowances; not in bytes */
};

/* Removes dead ledgers from the folder and from abandoned run folders in it, until the rest are
 * within both limits and most_dead_bytes. The one that is worth most stays whatever its size.
 * Returns what is left, dead or alive. Has the guarantees of os.h, for one thread at a time. */
struct nmt_folder_contents nmt_folder_prune(int folder, uint64_t most_dead_bytes);

#endif
