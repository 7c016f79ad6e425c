/* Counts bytes against a budget's two limits, exactly, without a shared write for each.
 *
 * Far from the limits a shard gets credit, from the nearest budget and all those above it at once.
 * It spends and refills that by a CAS on a word of its own. Anyone may recall credit. A question
 * that credit leaves in doubt is answered by recalling it all, so an idle thread holds nothing
 * back. Credit is sized by the distance to the nearest limit, and close to one there is none.
 *
 * C1: a category's taken_bytes is the bytes in use plus all credit. More is admitted, or credit put
 *     to use, only if that leaves it within the hard limit. All but a named category's own heap
 *     counts there from the start, so a budget can come at any moment.
 * C2: lent_bytes rises before a shard gets its credit, and recalled_bytes after the credit is back.
 *     So the credit is never more than their difference.
 *
 * All atomics here are sequentially consistent unless they say otherwise. */
#ifndef NMT_BUDGET_CREDIT_H
#define NMT_BUDGET_CREDIT_H

#include "base/callback.h"
#include "thread/account.h"
#include "thread/category.h"

#define NMT_UNLIMITED INT64_MAX

/* A record has one from its first limit on. Only a named category's lends credit, and is listed. */
struct nmt_budget_state {
    struct nmt_category_record *category;
    uint32_t number; /* from 1, in the order of making; a transient's is 0 */
    struct nmt_budget_state *older;
    _Atomic int64_t hard_bytes, soft_bytes;
    atomic_bool has_vouched; /* see nmt_unasked_bytes */

    _Alignas(NMT_CACHE_LINE_BYTES) _Atomic uint64_t lent_bytes; /* sums of capacities, ever */
    _Atomic uint64_t recalled_bytes;
    _Atomic uint32_t recallers; /* while there are any, no credit is lent */
    atomic_bool is_over;        /* the soft limit */
    atomic_bool is_crossed;     /* some thread is yet to call back */
    _Atomic uint32_t next_crossed;
    struct nmt_callback on_crossing, on_shortage;
};

extern NMT_HIDDEN struct nmt_budgets {
    atomic_bool exist;      /* of any kind */
    _Atomic uint32_t count; /* of the named ones */
    struct nmt_budget_state *_Atomic newest;
} nmt_budgets;

/* The nearest budget at or above a named category, among the first count; or NULL. */
struct nmt_budget_state *nmt_budget_over(nmt_category category, uint32_t count);
struct nmt_budget_state *nmt_budget_above(const struct nmt_budget_state *budget, uint32_t count);

#define NMT_EACH_BUDGET(budget)                                                                    \
    for (struct nmt_budget_state *budget = atomic_load(&nmt_budgets.newest); (budget) != NULL;     \
         (budget) = (budget)->older)
#define NMT_EACH_BUDGET_OVER(budget, category, count)                                              \
    for (struct nmt_budget_state *budget = nmt_budget_over(category, count); (budget) != NULL;     \
         (budget) = nmt_budget_above(budget, count))

/* An account's credit word holds, from the top: how many budgets there were when it was lent, the
 * room for more credit, and the credit. It is 0 if there is none. The last two add up to a fixed
 * capacity, and the top bit of each shows that it would have gone below zero. */
#define NMT_CREDIT_BITS       25
#define NMT_CREDIT_MASK       ((UINT64_C(1) << NMT_CREDIT_BITS) - 1)
#define NMT_MOST_CREDIT_BYTES ((1 << (NMT_CREDIT_BITS - 1)) - 1)

/* Takes from credit, or gives back to it. bytes is at most
 * NMT_MOST_CREDIT_BYTES. If false, nothing has changed. */
NMT_INLINE bool nmt_credit_move(_Atomic uint64_t *credit, uint64_t bytes, bool gives_back)
{
    uint64_t word = nmt_load(credit);
    const uint64_t moved =
        gives_back ? word - bytes * NMT_CREDIT_MASK : word + bytes * NMT_CREDIT_MASK;
    return NMT_LIKELY((moved >> ((1 + gives_back) * NMT_CREDIT_BITS - 1) & 1) == 0) &&
           NMT_LIKELY(atomic_compare_exchange_strong(credit, &word, moved));
}

/* By the account's writer, while it has none. count is the budgets that its shard knows of. */
void nmt_credit_lend(struct nmt_account *budgeted, uint32_t count);
/* By anyone: that of one account, and all that a budget has lent. */
void nmt_credit_return(struct nmt_account *budgeted);
void nmt_credit_recall(const struct nmt_budget_state *budget);

/* Whether more than mark bytes are in use. A thread that is stopped in the few instructions that
 * lend or return credit is waited for only briefly; then its credit counts as in use. */
bool nmt_budget_exceeds(struct nmt_budget_state *budget, int64_t mark);

#endif
