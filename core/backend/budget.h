/* Budgets: an allowance for each category that has ever had a limit, kept in step with the books.
 *
 * Bytes are taken before they enter the books and given back after they have left. A soft limit
 * that is crossed leaves a note for the thread, which calls back once it has left its shard. */
#ifndef NMT_BACKEND_BUDGET_H
#define NMT_BACKEND_BUDGET_H

#include "backend/request.h"
#include "pile.h"
#include "shard.h"

extern NMT_HIDDEN struct nmt_budgets {
    _Atomic uint32_t count; /* of those ever made */
    atomic_bool are_on;     /* some limit is set, so all threads are on a detour */
} nmt_budgets;

/* The categories whose soft limit this thread has crossed, each plus one. */
extern NMT_HIDDEN NMT_THREAD_LOCAL nmt_pile nmt_crossed_budgets;

/* For the heap, in a shard. Each covers the ancestors too. */

/* False if a hard budget refuses. Otherwise nmt_budgets_square() must follow, in any shard. */
bool nmt_budgets_admit(struct nmt_shard *shard, struct nmt_request *request);
/* After the books have changed, or the request has come to nothing. It need not be admitted. */
void nmt_budgets_square(struct nmt_shard *shard, const struct nmt_request *request);
/* For a shard that goes idle: it may hold an operation that began before a budget was set. */
void nmt_budgets_square_all(struct nmt_shard *shard);

/* For committed bytes, whenever nmt_budgets_exist(). Each covers that one category. */

NMT_INLINE bool nmt_budgets_exist(void)
{
    return nmt_load(&nmt_budgets.count) != 0;
}

bool nmt_budget_take(nmt_category category, uint64_t bytes);
void nmt_budget_take_anyway(nmt_category category, uint64_t bytes);
void nmt_budget_give(nmt_category category, uint64_t bytes);

void nmt_budgets_run_callbacks(void);

/* After any of the above, and after leaving the shard. */
NMT_INLINE void nmt_budgets_call_back(void)
{
    if (NMT_UNLIKELY((uint32_t)nmt_load(&nmt_crossed_budgets) != 0))
        nmt_budgets_run_callbacks();
}

/* nmt_budget_set_hard() for a known category, while nmt starts or after. */
nmt_status nmt_budget_limit(nmt_category category, uint64_t bytes);

void nmt_budgets_after_fork(void);

#endif
