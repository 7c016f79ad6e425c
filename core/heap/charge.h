/* Counts a block in or out: in its category, its site if it gets one, and its budgets.
 *
 * A thread whose shard is open enters it, and tries these in turn. Each declines with no figure
 * changed.
 *
 *   nmt_charge_fast()       nmt_discharge_fast()        in the streak's category, with no budget
 *   nmt_streak_move()                                   to any category that is ready
 *   nmt_charge_on_credit()  nmt_discharge_on_credit()   in the streak's category, budget or none
 *   nmt_charge_slow()       nmt_discharge_slow()        every case: see request.h
 *
 * The site is counted after the streak if nmt_stack_is_due(), and before it in a free. A
 * transient's handle or stub matches no streak, so it leaves the first of these for
 * nmt_finish_charge() or nmt_finish_discharge(). */
#ifndef NMT_HEAP_CHARGE_H
#define NMT_HEAP_CHARGE_H

#include "heap/request.h"
#include "stack/charge.h"
#include "thread/stub.h"

/* An entry point passes no caller, so that its own is looked up only if it is needed. */
#define NMT_CALLER_OR_OWN(caller) ((caller) != NULL ? *(caller) : NMT_CALLER())

/* In these four a category may have any value, and bytes is at most NMT_STREAK_BYTES. */

NMT_INLINE bool nmt_charge_fast(struct nmt_streak *streak, nmt_category category, uint64_t bytes)
{
    if (NMT_UNLIKELY(streak->in.fast_category != category) || !nmt_streak_take_room(streak, bytes))
        return false;
    nmt_streak_allocate(streak, bytes);
    return true;
}

NMT_INLINE bool nmt_discharge_fast(struct nmt_streak *streak, nmt_category category, uint64_t bytes)
{
    return NMT_LIKELY(streak->in.fast_category == category) && nmt_streak_free(streak, bytes);
}

NMT_INLINE bool nmt_charge_on_credit(struct nmt_streak *streak, uint64_t bytes)
{
    if (!nmt_streak_take_room(streak, bytes))
        return false;
    if (streak->in.credit != NULL &&
        NMT_UNLIKELY(!nmt_credit_move(streak->in.credit, bytes, false))) {
        nmt_streak_give_room(streak, bytes);
        return false;
    }
    nmt_streak_allocate(streak, bytes);
    return true;
}

enum nmt_discharge { NMT_DECLINED, NMT_DISCHARGED, NMT_OWES_BUDGETS };

NMT_INLINE enum nmt_discharge nmt_discharge_on_credit(struct nmt_streak *streak, uint64_t bytes)
{
    if (!nmt_streak_free(streak, bytes))
        return NMT_DECLINED;
    return streak->in.credit == NULL || NMT_LIKELY(nmt_credit_move(streak->in.credit, bytes, true))
               ? NMT_DISCHARGED
               : NMT_OWES_BUDGETS;
}

NMT_INLINE bool nmt_streak_reaches(struct nmt_shard *shard, nmt_category category)
{
    return shard->streak.in.category == category || nmt_streak_move(shard, category);
}

/* For a block that the streak has counted, and whose stack is due. */
NMT_INLINE nmt_ticket nmt_charge_site(struct nmt_shard *shard, uint64_t bytes,
                                      struct nmt_caller caller)
{
    const struct nmt_cached_stack *cached;
    return nmt_site_find_fast(shard, caller, &cached) && nmt_site_charge_fast(shard, cached, bytes)
               ? cached->ticket
               : nmt_site_charge_slow(shard, shard->streak.in.category, bytes, caller);
}

/* These go on from where the fast path stopped, in the shard that it entered, and leave that. */
nmt_ticket nmt_finish_charge(nmt_category category, uint64_t bytes, struct nmt_caller caller);
nmt_ticket nmt_finish_with_site(uint64_t bytes, struct nmt_caller caller);
void nmt_finish_discharge(struct nmt_block block);

/* All of the above in turn. */
NMT_INLINE nmt_ticket nmt_charge_here(nmt_category category, uint64_t bytes,
                                      const struct nmt_caller *caller)
{
    uint64_t key;
    if (NMT_UNLIKELY(bytes > NMT_STREAK_BYTES) || !nmt_shard_is_open_for(&key))
        return nmt_charge_slow(category, bytes, NMT_CALLER_OR_OWN(caller));
    struct nmt_shard *shard = nmt_shard_enter_fast();
    category = nmt_shard_category(shard, category);
    if (!nmt_charge_fast(&shard->streak, category, bytes))
        return nmt_finish_charge(category, bytes, NMT_CALLER_OR_OWN(caller));
    if (nmt_stack_is_due(shard, bytes))
        return nmt_finish_with_site(bytes, NMT_CALLER_OR_OWN(caller));
    nmt_shard_leave_with(key);
    return nmt_ticket_of_category(category);
}

/* Counts a block out of its site, if it has one, and gives its category. False if that is left to
 * the slow path. The ticket is no stub, and a site's must have a record. */
NMT_INLINE bool nmt_discharge_site(struct nmt_shard *shard, struct nmt_block block,
                                   const void *address, nmt_category *category)
{
    if (block.ticket >= NMT_FIRST_SITE)
        return nmt_site_discharge_fast(shard, block.ticket, block.bytes, address, category);
    *category = nmt_category_of_own_ticket(block.ticket);
    return true;
}

NMT_INLINE void nmt_discharge_here(struct nmt_block block)
{
    uint64_t key;
    if (NMT_UNLIKELY(block.bytes > NMT_STREAK_BYTES) || !nmt_shard_is_open_for(&key))
        return nmt_discharge_slow(block);
    struct nmt_shard *shard = nmt_shard_enter_fast();
    if (!nmt_discharge_fast(&shard->streak, nmt_category_of_own_ticket(block.ticket), block.bytes))
        return nmt_finish_discharge(block);
    nmt_shard_leave_with(key);
}

#endif
