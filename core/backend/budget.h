/* Budgets: an allowance for each category that has ever had a limit, kept in step with the books.
 *
 * Bytes are taken before they enter the books and given back after they have left. A soft limit
 * that is crossed leaves a note for the thread, which calls back once it has left its shard.
 *
 * B1: of an account's live bytes, its budget has counted squared_bytes plus enrolled_bytes. Only
 * the shard's writer moves the first. Whoever sets a budget puts the rest in the second, and the
 *     writer takes that over when it next squares. So a budget can be set in mid-run with no thread
 *     waited for, and an operation that races with that is counted by its thread's next. */
#ifndef NMT_BACKEND_BUDGET_H
#define NMT_BACKEND_BUDGET_H

#include "account.h"
#include "backend/allowance.h"
#include "backend/request.h"
#include "pile.h"

extern NMT_HIDDEN struct nmt_budgets {
    _Atomic uint32_t count; /* of those ever made */
    atomic_bool are_on;     /* some limit is set, so all threads are on a detour */
    struct budget *_Atomic of[NMT_MAX_CATEGORIES];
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

/* The usual case of admitting and squaring, in which the purses do: for bytes that are about to be
 * charged, or that were just discharged. If false, nmt_budgets_square() sets things right. */
NMT_INLINE bool nmt_budgets_pay_quickly(struct nmt_shard *shard, struct nmt_account *account,
                                        int64_t coming_bytes, int64_t gone_bytes)
{
    for (;; account = nmt_account_at(shard, account->parent)) {
        if (nmt_load(&nmt_budgets.of[account->category]) != NULL) {
            int64_t live = nmt_tally_live_bytes(&account->tally);
            if (NMT_UNLIKELY(nmt_load(&account->squared_bytes) != live + gone_bytes ||
                             nmt_load(&account->enrolled_bytes) != 0 ||
                             !nmt_purse_add(&account->purse, gone_bytes - coming_bytes)))
                return false;
            nmt_store(&account->squared_bytes, live + coming_bytes);
        }
        if (account->category == NMT_ALL)
            return true;
    }
}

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
