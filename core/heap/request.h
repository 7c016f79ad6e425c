/* The slow path of charge.h, which handles every case: a block that is counted in, one that is
 * counted out, or one that replaces another. It is called from outside the shard. */
#ifndef NMT_HEAP_REQUEST_H
#define NMT_HEAP_REQUEST_H

#include "budget/named.h"
#include "budget/share.h"
#include "heap/blocks.h"
#include "walker.h"

struct nmt_request {
    /* The caller sets these, and zeroes the rest. replaced may have no ticket, or a false one. */
    nmt_category category;
    uint64_t bytes;
    struct nmt_block replaced;
    /* 0 for a heap block. A pool's block that lies in counted memory is counted already in this
     * many of its categories, from the root down. */
    unsigned shared_levels, replaced_shared_levels;

    bool is_repeat; /* it asks the budgets another time, which nmt_fail_allocation() skips */

    bool is_admitted, is_advance; /* an advance is made of shares alone, and is always cancelled */
    unsigned admitted_levels;
    struct nmt_budget_request named;
    struct nmt_share share, replaced_share;
};

/* In one step. Returns NMT_UNTRACKED_TICKET if tracking is off, and NMT_NO_TICKET if it is refused.
 */
nmt_ticket nmt_request_perform(struct nmt_request *request, struct nmt_caller caller);
/* Counts replaced out, and nothing in. */
void nmt_request_discharge(struct nmt_request *request);

/* In two steps, around an allocator that must not see a refused request. False if it is refused. */
bool nmt_request_admit(struct nmt_request *request);
/* One of these two follows. The second is never refused, so it also takes a request that was not
 * admitted, or whose shared_levels have changed. The caller then calls nmt_budgets_call_back(). */
void nmt_request_cancel(struct nmt_request *request);
nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_caller caller);

/* Asks the budgets as for a heap block, and keeps nothing. If they refuse, it sets errno. */
bool nmt_request_would_fit(nmt_category category, uint64_t bytes);

/* The usual two, as calls that need no frame. */
nmt_ticket nmt_charge_slow(nmt_category category, uint64_t bytes, struct nmt_caller caller);
void nmt_discharge_slow(struct nmt_block block);

/* Gives the streak's budgets back what its credit has no room for, and leaves the shard. */
void nmt_finish_with_budgets(uint64_t bytes);

/* The ticket of a block that has been counted in a transient, given that in its named category. */
nmt_ticket nmt_transient_ticket(struct nmt_shard *shard, struct nmt_category_record *transient,
                                struct nmt_block block);

/* Counts the free of a block that is in no table, unless that is to be expected. */
void nmt_note_unmatched_free(void);

#endif
