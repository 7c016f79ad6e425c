/* The room that the ledgers in a folder, and in its run folders, share: at most a quarter of the
 * file system, and never the last half of what would be free without them. Stacks and other detail
 * may fill five eighths of that, so that the rest stays for the totals of further processes.
 *
 * Processes count what they take in a small file that they all map. So a ledger grows within the
 * bound also after chroot or setuid. A scan of the folder now and then puts the count right. */
#ifndef NMT_LEDGER_LINUX_QUOTA_H
#define NMT_LEDGER_LINUX_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

/* The count's file has this after its folder, and then a user's id. */
#define NMT_COUNT_PREFIX "/usage-"

/* For a process that is about to make its ledger in the folder; one thread at a time. Prunes the
 * folder if that is due. */
void nmt_quota_join(const char *folder);
/* When that ledger, or one that it replaces, has been removed. */
void nmt_quota_leave(uint64_t bytes);
/* Removes the count's file if no ledger is left. */
void nmt_quota_close(void);

/* These are lock-free. */
bool nmt_quota_has_room(uint64_t bytes);
bool nmt_quota_take(uint64_t bytes, bool is_detail);
void nmt_quota_give_back(uint64_t bytes);
/* Asks again how much of the file system is free. */
void nmt_quota_refresh(void);

/* For the command, after it has removed ledgers: prunes the folder and counts afresh. */
void nmt_quota_recount(const char *folder);

#endif
