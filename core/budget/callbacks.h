/* What a thread owes the program after it has crossed a soft limit or met a hard one. The notes are
 * made inside the shard, and acted on outside it. */
#ifndef NMT_BUDGET_CALLBACKS_H
#define NMT_BUDGET_CALLBACKS_H

#include "base/free_list.h"
#include "budget/credit.h"

#include <nmt/budget.h>

void nmt_budget_note_crossing(struct nmt_budget_state *budget);

/* The numbers of the categories whose soft limit this thread has crossed, each plus one. */
extern NMT_HIDDEN NMT_THREAD_LOCAL nmt_free_list nmt_crossed_budgets;
void nmt_budgets_run_callbacks(void);

/* After anything that may have taken bytes. */
NMT_INLINE void nmt_budgets_call_back(void)
{
    if (NMT_UNLIKELY((uint32_t)nmt_load(&nmt_crossed_budgets) != 0))
        nmt_budgets_run_callbacks();
}

/* The category is NMT_NO_CATEGORY for a failure that was planned. */
void nmt_budget_note_shortage(nmt_refusal shortage);

/* While this thread reclaims: for whose budget, and what the thread itself has added to that. */
extern NMT_HIDDEN NMT_THREAD_LOCAL struct nmt_reclaiming {
    const struct nmt_category_record *category;
    int64_t added_bytes;
} nmt_reclaiming;

/* After a shortage, once the request holds nothing: has the program make room. True if the request
 * should be tried again; otherwise it counts as refused. *tries begins at 0. */
bool nmt_budgets_reclaim(unsigned *tries);

/* After a request has failed for another reason than a budget. */
void nmt_budgets_forget_refusal(void);

#endif
