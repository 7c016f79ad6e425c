/* Counts a block in or out of its site. The shard's stacks have caught up. */
#ifndef NMT_STACK_CHARGE_H
#define NMT_STACK_CHARGE_H

#include "ledger/mirror.h"
#include "stack/cache.h"
#include "stack/cell.h"
#include "thread/category.h"

nmt_ticket nmt_site_charge_slow(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                struct nmt_caller caller);

/* For an allocation that has taken bytes_until_stack below zero. Returns the site of the caller's
 * stack or, if it gets none, the category's ticket. */
NMT_INLINE nmt_ticket nmt_site_charge(struct nmt_shard *shard, nmt_category category,
                                      uint64_t bytes, struct nmt_caller caller)
{
    nmt_ticket ticket = NMT_NO_TICKET;
    struct nmt_cell *cell;
    if (NMT_LIKELY(shard->level == NMT_LEVEL_DETAIL && shard->stacks != NULL))
        ticket = nmt_stack_cache_find(shard->stacks, category, caller);
    if (NMT_UNLIKELY(ticket == NMT_NO_TICKET || !nmt_cell_is_ready(shard, ticket, &cell)))
        return nmt_site_charge_slow(shard, category, bytes, caller);
    shard->bytes_until_stack = -1;
    nmt_tally_allocate(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    return ticket;
}

/* Returns the category of a ticket of any value, or NMT_NO_CATEGORY if it stands for no charge.
 * With a shard, it also counts the block out of its site, if it has one. */
nmt_category nmt_site_discharge(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes);

#endif
