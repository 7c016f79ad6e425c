/* Takes bytes from one category's budget, and gives them back.
 *
 * Bytes are taken before they are counted, and given back after they have been counted out. A soft
 * limit that is crossed, or a hard one that refuses, leaves a note for the thread, which calls back
 * once it has left its shard: see callbacks.h. A transient's record is held. */
#ifndef NMT_BUDGET_BUDGET_H
#define NMT_BUDGET_BUDGET_H

#include "budget/credit.h"
#include "thread/transient.h"

/* Why an allocating call cannot go straight to its allocator. One byte, so that one test does. */
enum {
    NMT_CHECK_BUDGETS = 1 << 0, /* there is, or has been, a hard limit */
    NMT_CHECK_GUARD = 1 << 1,   /* guard mode is on, or nmt has yet to read NMT_GUARD */
};
extern NMT_HIDDEN _Atomic uint8_t nmt_checks;

NMT_INLINE bool nmt_hard_budgets_exist(void)
{
    return NMT_UNLIKELY(nmt_load_plain(&nmt_checks) & NMT_CHECK_BUDGETS);
}

/* False if its hard limit refuses. */
bool nmt_budget_take(struct nmt_category_record *category, uint64_t bytes);
/* Whatever the limit. Negative bytes are given back. */
void nmt_budget_add(struct nmt_category_record *category, int64_t bytes);

/* The same two for a transient, in line for a request of no more than NMT_STREAK_BYTES. */
NMT_INLINE bool nmt_budget_take_small(struct nmt_category_record *transient, uint64_t bytes)
{
    const struct nmt_budget_state *budget = atomic_load(&transient->budget);
    int64_t taken = nmt_load(&transient->taken_bytes);
    const int64_t more = taken + (int64_t)bytes;
    return NMT_LIKELY((budget == NULL || (more <= atomic_load(&budget->hard_bytes) &&
                                          more <= atomic_load(&budget->soft_bytes))) &&
                      atomic_compare_exchange_strong(&transient->taken_bytes, &taken, more)) ||
           nmt_budget_take(transient, bytes);
}

NMT_INLINE void nmt_budget_give_small(struct nmt_category_record *transient, uint64_t bytes)
{
    atomic_fetch_sub(&transient->taken_bytes, (int64_t)bytes);
    const struct nmt_budget_state *budget = atomic_load(&transient->budget);
    if (budget != NULL && NMT_UNLIKELY(nmt_load_plain(&budget->is_over)))
        nmt_budget_add(transient, 0);
}

/* After a change of its limits, or a rise in its use. */
void nmt_budget_check_limits(struct nmt_budget_state *budget);

/* A request in a named category that is smaller than this fits all its budgets, as far as anyone
 * can tell before it is made. It is 0 until nmt_budgets_vouch() has looked, and again once a budget
 * is nearly used up. So a request far from its limits is cleared by one comparison. */
extern NMT_HIDDEN _Atomic uint64_t nmt_unasked_bytes[NMT_MAX_CATEGORIES];

NMT_INLINE bool nmt_budgets_have_vouched(nmt_category category, uint64_t bytes)
{
    return NMT_LIKELY(category < NMT_MAX_CATEGORIES) &&
           NMT_LIKELY(bytes < nmt_load_plain(&nmt_unasked_bytes[category]));
}

/* Whether a request is so sure to fit that it may go to the allocator first, and be charged after.
 * Otherwise it must be admitted first. */
bool nmt_budgets_vouch_named(struct nmt_category_record *category, uint64_t bytes);

NMT_INLINE bool nmt_budgets_vouch(struct nmt_category_record *category, uint64_t bytes)
{
    for (; nmt_is_transient(category); category = category->above) {
        const struct nmt_budget_state *budget = atomic_load(&category->budget);
        if (budget != NULL &&
            (bytes >= NMT_STREAK_BYTES ||
             nmt_load(&category->taken_bytes) + (int64_t)bytes > nmt_load(&budget->hard_bytes)))
            return false;
    }
    return nmt_budgets_have_vouched(category->number, bytes) ||
           nmt_budgets_vouch_named(category, bytes);
}

void nmt_budgets_withdraw_vouching(void);

#endif
