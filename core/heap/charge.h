/* Counts a block in or out: in its category, its site if it gets one, and its budgets.
 *
 * A thread whose shard is open enters it, and tries these in turn. Each declines with no figure
 * changed. Only the first is in line in an entry point, and it makes no call.
 *
 *   nmt_charge_fast()      nmt_discharge_fast()      in the streak's category, with no budget
 *   nmt_charge_any()       nmt_discharge_any()       in any category that is ready, or on credit
 *   nmt_charge_slow()      nmt_discharge_slow()      from outside the shard: every case
 *
 * After a charge by one of the first two, nmt_stack_is_due() says whether nmt_charge_stack()
 * follows. */
#ifndef NMT_HEAP_CHARGE_H
#define NMT_HEAP_CHARGE_H

#include "budget/budget.h"
#include "heap/blocks.h"
#include "ledger/mirror.h"
#include "stack/charge.h"

/* An entry point passes no caller, so that its own is looked up only if it is needed. */
#define NMT_CALLER_OR_OWN(caller) ((caller) != NULL ? *(caller) : NMT_CALLER())

NMT_INLINE bool nmt_charge_fast(struct nmt_shard *shard, nmt_category category, uint64_t bytes)
{
    struct nmt_streak *streak = &shard->streak;
    if (NMT_UNLIKELY(streak->in.category != category || !nmt_streak_can_allocate(streak, bytes)))
        return false;
    nmt_streak_allocate(streak, bytes, nmt_load(&nmt_mirror_distance));
    return true;
}

/* Makes the streak go on in the category, if that is ready. Returns its account, or NULL. */
NMT_INLINE struct nmt_account *nmt_streak_move(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account = nmt_account_if_open(shard, category);
    if (NMT_LIKELY(account != NULL) && account != shard->streak.in.account)
        nmt_streak_switch(shard, account);
    return account;
}

NMT_INLINE bool nmt_charge_any(struct nmt_shard *shard, nmt_category category, uint64_t bytes)
{
    struct nmt_account *account = nmt_streak_move(shard, nmt_shard_category(shard, category));
    if (NMT_UNLIKELY(account == NULL || !nmt_streak_can_allocate(&shard->streak, bytes)) ||
        (account->budgeted != NULL && !nmt_credit_add(account->budgeted, -(int64_t)bytes)))
        return false;
    nmt_streak_allocate(&shard->streak, bytes, nmt_load(&nmt_mirror_distance));
    return true;
}

NMT_INLINE bool nmt_stack_is_due(struct nmt_shard *shard, uint64_t bytes)
{
    return NMT_UNLIKELY((shard->bytes_until_stack -= (int64_t)bytes) < 0);
}

/* These two end a charge. They leave the shard, and return the block's ticket. */
NMT_INLINE nmt_ticket nmt_charge_stack(struct nmt_shard *shard, uint64_t bytes,
                                       struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_site_charge(shard, shard->streak.in.account->category, bytes, caller);
    nmt_shard_leave_fast(shard);
    return ticket;
}

NMT_INLINE nmt_ticket nmt_charge_no_stack(struct nmt_shard *shard)
{
    nmt_ticket ticket = nmt_ticket_of_category(shard->streak.in.account->category);
    nmt_shard_leave_fast(shard);
    return ticket;
}

/* Returns NMT_UNTRACKED_TICKET if tracking is off, and NMT_NO_TICKET if the block is refused. */
nmt_ticket nmt_charge_slow(nmt_category category, uint64_t bytes, struct nmt_caller caller);

/* The rest of nmt_charge_here(), in a shard that has been entered. */
nmt_ticket nmt_charge_unusual(nmt_category category, uint64_t bytes, struct nmt_caller caller);
nmt_ticket nmt_charge_with_stack(uint64_t bytes, struct nmt_caller caller);

/* All of the above in turn. */
NMT_INLINE nmt_ticket nmt_charge_here(nmt_category category, uint64_t bytes,
                                      const struct nmt_caller *caller)
{
    if (!nmt_shard_is_open())
        return nmt_charge_slow(category, bytes, NMT_CALLER_OR_OWN(caller));
    struct nmt_shard *shard = nmt_shard_enter_fast();
    if (!nmt_charge_fast(shard, category, bytes))
        return nmt_charge_unusual(category, bytes, NMT_CALLER_OR_OWN(caller));
    if (nmt_stack_is_due(shard, bytes))
        return nmt_charge_with_stack(bytes, NMT_CALLER_OR_OWN(caller));
    nmt_shard_leave_fast(shard);
    return nmt_ticket_of_category(category);
}

/* A site's ticket must have a record. */
NMT_INLINE bool nmt_discharge_fast(struct nmt_shard *shard, struct nmt_block block)
{
    struct nmt_streak *streak = &shard->streak;
    struct nmt_cell *cell = NULL;
    if (block.ticket >= NMT_FIRST_SITE && !nmt_cell_is_ready(shard, block.ticket, &cell))
        return false;
    if (NMT_UNLIKELY(streak->in.category != (cell != NULL ? cell->category : block.ticket - 1) ||
                     !nmt_streak_can_free(streak, block.bytes)))
        return false;
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    nmt_streak_free(streak, block.bytes, mirror);
    if (cell != NULL)
        nmt_tally_free(&cell->tally, block.bytes, mirror);
    return true;
}

/* Gives bytes back to the streak's budgets, where its credit has no room for them. */
void nmt_discharge_from_budgets(uint64_t bytes);

NMT_INLINE bool nmt_discharge_any(struct nmt_shard *shard, struct nmt_block block)
{
    struct nmt_cell *cell = NULL;
    if (block.ticket >= NMT_FIRST_SITE && !nmt_cell_is_ready(shard, block.ticket, &cell))
        return false;
    struct nmt_account *account =
        nmt_streak_move(shard, cell != NULL ? cell->category : block.ticket - 1);
    if (NMT_UNLIKELY(account == NULL || !nmt_streak_can_free(&shard->streak, block.bytes)))
        return false;
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    nmt_streak_free(&shard->streak, block.bytes, mirror);
    if (cell != NULL)
        nmt_tally_free(&cell->tally, block.bytes, mirror);
    if (account->budgeted != NULL && !nmt_credit_add(account->budgeted, (int64_t)block.bytes))
        nmt_discharge_from_budgets(block.bytes);
    return true;
}

/* The ticket may have any value. */
void nmt_discharge_slow(struct nmt_block block);
void nmt_discharge_unusual(struct nmt_block block);

NMT_INLINE void nmt_discharge_here(struct nmt_block block)
{
    if (!nmt_shard_is_open())
        return nmt_discharge_slow(block);
    struct nmt_shard *shard = nmt_shard_enter_fast();
    if (!nmt_discharge_fast(shard, block))
        return nmt_discharge_unusual(block);
    nmt_shard_leave_fast(shard);
}

/* The slow path in two steps, for realloc(), which cannot be undone and so is admitted first. */

/* Fills in request. replaced may have no ticket. False if it is refused. */
bool nmt_request_admit(struct nmt_request *request, nmt_category category, uint64_t bytes,
                       struct nmt_block replaced);
/* One of these two follows. The second counts replaced out and the request in. It is never refused,
 * so it also takes a request that was not admitted, with only its category and bytes set. */
void nmt_request_cancel(const struct nmt_request *request);
nmt_ticket nmt_request_complete(struct nmt_request *request, struct nmt_block replaced,
                                struct nmt_caller caller);

/* Counts the free of a block that is in no table, unless that is to be expected. */
void nmt_note_unmatched_free(void);

#endif
