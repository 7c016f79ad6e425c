/* A share is a block's bytes in the budgets that it takes from directly, with no credit: those of
 * its transients or, for a pool's block inside counted memory, those that do not cover that memory.
 */
#ifndef NMT_BUDGET_SHARE_H
#define NMT_BUDGET_SHARE_H

#include "budget/budget.h"

struct nmt_share {
    struct nmt_category_record *category; /* held; or NULL, for none */
    uint64_t bytes;
    unsigned least_depth; /* of the categories that it counts in, from that one up */
};

/* Both are for a share that replaces another, and needs room only for what it adds. */

/* False, with nothing taken, if a hard budget refuses. */
bool nmt_share_admit(const struct nmt_share *share, const struct nmt_share *replaced);
void nmt_share_conclude(const struct nmt_share *share, const struct nmt_share *replaced,
                        bool was_admitted, bool is_counted);

/* For one that has been counted out, or was admitted in vain. */
void nmt_share_give_back(const struct nmt_share *share);

#endif
