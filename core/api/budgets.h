/* Setting budgets. */
#ifndef NMT_API_BUDGETS_H
#define NMT_API_BUDGETS_H

#include "ledger/layout.h"

/* nmt_budget_set_hard() for a named category, while nmt starts or after. */
nmt_status nmt_budget_limit(nmt_category category, uint64_t bytes);

/* When a transient is closed, and when its record has been opened for another. */
void nmt_budget_close(struct nmt_category_record *transient);
void nmt_budget_renew(struct nmt_category_record *transient);

/* Sets the budgets in a value of NMT_LIMIT. Each bad one gets a line on standard error. */
void nmt_limits_apply(const char *text);

void nmt_budgets_after_fork(void);

#endif
