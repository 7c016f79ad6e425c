/* Keeps the budgets of named categories in step with the heap, through credit.
 *
 * A budget can be made in mid-run with no thread waited for. Its maker enrolls what each shard has
 * live. The shard's writer, when it next takes the slow path, reconciles that with the truth, and
 * from then on tells the budget of each change. */
#ifndef NMT_BUDGET_NAMED_H
#define NMT_BUDGET_NAMED_H

#include "budget/budget.h"

/* A block that is to be counted in, another that is to be counted out, or both at once. */
struct nmt_budget_request {
    nmt_category category, replaced_category;
    uint64_t bytes, replaced_bytes;
    uint32_t budget_count; /* it was admitted by the budgets that are numbered up to this */
};

/* In a shard. Each covers the ancestors too. */

/* Comes before the others, and before a shard goes idle. */
void nmt_budgets_reconcile(struct nmt_shard *shard);
/* Sets the budgeted field of an account that has just been opened. */
void nmt_budgets_bind(struct nmt_shard *shard, struct nmt_account *account);
/* account is that of the request's category. False if a hard budget refuses. Otherwise
 * nmt_budgets_conclude() must follow, in any shard. */
bool nmt_budgets_admit(struct nmt_shard *shard, struct nmt_account *account,
                       struct nmt_budget_request *request);
/* After the request has been counted, or has come to nothing. It need not have been admitted. */
void nmt_budgets_conclude(struct nmt_shard *shard, struct nmt_account *account,
                          const struct nmt_budget_request *request, bool is_counted);

/* Under nmt_settings_lock(): gives its category a budget that has no limits yet. */
void nmt_budget_enlist(struct nmt_budget_state *budget);

/* In a child, where threads have vanished with their requests under way. Its category's taken_bytes
 * holds all but the heap. */
void nmt_budget_restart(struct nmt_budget_state *budget);

#endif
