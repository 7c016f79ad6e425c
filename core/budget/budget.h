/* Keeps budgets in step with the heap and the regions.
 *
 * Bytes are taken before they are counted, and given back after they have been counted out. A soft
 * limit that is crossed leaves a note for the thread, which calls back once it has left its shard.
 *
 * A budget can be made in mid-run with no thread waited for. Its maker enrolls what each shard has
 * live. The shard's writer, when it next takes the slow path, reconciles that with the truth, and
 * from then on tells the budget of each change. */
#ifndef NMT_BUDGET_BUDGET_H
#define NMT_BUDGET_BUDGET_H

#include "base/free_list.h"
#include "budget/credit.h"

/* A block that is to be counted in, another that is to be counted out, or both at once. */
struct nmt_request {
    nmt_category category, replaced_category;
    uint64_t bytes, replaced_bytes;
    uint32_t budget_count; /* it was admitted by the budgets that are numbered up to this */
    bool is_admitted;
};

/* For the heap, in a shard. Each covers the ancestors too. */

/* Comes before the others, and before a shard goes idle. */
void nmt_budgets_reconcile(struct nmt_shard *shard);
/* Sets the budgeted field of an account that has just been opened. */
void nmt_budgets_bind(struct nmt_shard *shard, struct nmt_account *account);
/* account is that of the request's category. False if a hard budget refuses. Otherwise
 * nmt_budgets_conclude() must follow, in any shard. */
bool nmt_budgets_admit(struct nmt_shard *shard, struct nmt_account *account,
                       struct nmt_request *request);
/* After the request has been counted, or has come to nothing. It need not have been admitted. */
void nmt_budgets_conclude(struct nmt_shard *shard, struct nmt_account *account,
                          const struct nmt_request *request, bool is_counted);

/* For committed bytes, whenever nmt_budgets_exist(). Each covers that one category. */

NMT_INLINE bool nmt_budgets_exist(void)
{
    return nmt_load(&nmt_budgets.count) != 0;
}

bool nmt_budget_take(nmt_category category, uint64_t bytes);
/* Whatever the limit. Negative bytes are given back. */
void nmt_budget_add(nmt_category category, int64_t bytes);

/* The categories whose soft limit this thread has crossed, each plus one. */
extern NMT_HIDDEN NMT_THREAD_LOCAL nmt_free_list nmt_crossed_budgets;
void nmt_budgets_run_callbacks(void);

/* After any of the above, and after leaving the shard. */
NMT_INLINE void nmt_budgets_call_back(void)
{
    if (NMT_UNLIKELY((uint32_t)nmt_load(&nmt_crossed_budgets) != 0))
        nmt_budgets_run_callbacks();
}

/* For those who set limits, under nmt_settings_lock(). */

/* With no limits yet. NULL if there is no memory. */
struct nmt_budget_state *nmt_budget_make(nmt_category category, uint64_t committed_bytes);
void nmt_budget_check_soft_limit(struct nmt_budget_state *budget);

/* In a child, where threads have vanished with their requests under way. */
void nmt_budget_restart(struct nmt_budget_state *budget, uint64_t committed_bytes);

#endif
