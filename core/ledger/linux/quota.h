/* The room that the ledgers in a folder, and in its run folders, share: at most a quarter of the
 * file system, and never the last half of what would be free without them. Stacks and other detail
 * may fill five eighths of that, so that the rest stays for the totals of further processes.
 *
 * Processes count what they take in a small file that they all map. So a ledger grows within the
 * bound also after chroot or setuid. A scan of the folder now and then puts the count right. */
#ifndef NMT_LEDGER_LINUX_QUOTA_H
#define NMT_LEDGER_LINUX_QUOTA_H

#include "base/compiler.h"
#include "ledger/layout.h"
#include "os/os.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* The count's file has this after its folder, and then a user's id. */
#define NMT_COUNT_PREFIX "/usage-"

/* Enough for the totals of a process that starts. */
static inline int64_t nmt_least_ledger_bytes(void)
{
    return (int64_t)nmt_os_page_bytes() * 2 * NMT_LEDGER_TABLES;
}

/* For a process that is about to make its ledger in the folder; one thread at a time. Prunes the
 * folder if that is due. */
void nmt_quota_join(const char *folder);
/* When that ledger, or one that it replaces, has been removed. */
void nmt_quota_leave(uint64_t bytes);
/* Removes the count's file if no ledger is left. */
void nmt_quota_close(void);

/* These are lock-free. */
int64_t nmt_quota_left(bool is_detail); /* it may be negative */
bool nmt_quota_take(uint64_t bytes, bool is_detail);
bool nmt_quota_set_aside(uint64_t bytes); /* takes them for an allowance */
void nmt_quota_give_back(uint64_t bytes);
/* Asks again how much of the file system is free. */
void nmt_quota_refresh(void);

/* For the command, after it has removed ledgers: prunes the folder and counts afresh. */
void nmt_quota_recount(const char *folder);

/* Adds to a count that processes share, unless that would pass the limit. Lock-free. */
bool nmt_take_within(_Atomic int64_t *taken_bytes, int64_t limit, uint64_t bytes);

/* Room that is set aside for granted ledgers (grant.h), in a file that their processes map. They
 * never get the folder's own count: by cutting that short, one could make processes outside its
 * sandbox fault. What is left of an allowance counts as taken for as long as its file is locked. */
struct nmt_allowance {
    _Atomic int64_t limit_bytes, detail_limit_bytes; /* the command's to write */
    _Atomic int64_t taken_bytes;                     /* ever */
};

#define NMT_MOST_ALLOWANCE_BYTES (INT64_C(1) << 30)

/* Whatever a process may have written there. */
static inline int64_t nmt_allowance_left(const struct nmt_allowance *allowance)
{
    const int64_t limit = nmt_load(&allowance->limit_bytes),
                  taken = nmt_load(&allowance->taken_bytes);
    return taken >= 0 && taken < limit ? NMT_MIN(limit - taken, NMT_MOST_ALLOWANCE_BYTES) : 0;
}

#endif
