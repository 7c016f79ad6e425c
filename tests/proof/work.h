/* A host that does some of everything, and keeps its own count of what nmt should say. */
#ifndef NMT_TESTS_PROOF_WORK_H
#define NMT_TESTS_PROOF_WORK_H

#include "core/support.h"
#include "trial.h"

/* nmt_malloc() over an allocator that returns this address, and that needs no memory and no lock.
 */
void add_block(nmt_category category, uintptr_t address, size_t bytes);

/* Blocks, regions, a new category, and charges from so many new stacks. Adds what stays to
 * *expected. It needs no memory and no system call of its own. */
void work(struct totals *expected, unsigned stacks);
/* The same on a thread, which then ends. */
void work_on_thread(struct totals *expected, unsigned stacks);

/* The process's own totals are exact, and its sites add up to them unless it says otherwise. */
void require_own_totals(const struct totals *expected);
/* The same for its ledger, unless that is missing or says that it is cut short. */
struct ledger require_ledger(pid_t pid, const struct totals *expected, nmt_level level);

/* Over all cells. */
int64_t live_bytes_of_sites(void);

#endif
