/* Counts a block in or out of its site. nmt_stacks_catch_up() has been called in this epoch. */
#ifndef NMT_STACK_CHARGE_H
#define NMT_STACK_CHARGE_H

#include "stack/cache.h"
#include "stack/cell.h"
#include "stack/sampler.h"

/* These two are for a block whose stack is due, and that the streak has counted. The first finds
 * the caller's stack in the cache, and the second counts the block there. Neither makes a call. */
NMT_INLINE bool nmt_site_find_fast(const struct nmt_shard *shard, struct nmt_caller caller,
                                   const struct nmt_cached_stack **cached)
{
    const uintptr_t height = shard->stack_top - nmt_caller_slot(caller);
    return NMT_LIKELY(height < shard->stack_bytes) &&
           nmt_stack_cache_find(shard, shard->streak.in.category, caller, height, cached);
}

NMT_INLINE bool nmt_site_charge_fast(const struct nmt_shard *shard,
                                     const struct nmt_cached_stack *cached, uint64_t bytes)
{
    return nmt_site_count_fast(shard, cached->ticket, cached->site, bytes, false,
                               &(nmt_category){0});
}

/* Every case. Returns the site or, if the block gets none, the category's ticket. */
nmt_ticket nmt_site_charge_slow(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                struct nmt_caller caller);

/* The category of a ticket of any value, or NMT_NO_CATEGORY if it stands for no charge. */
nmt_category nmt_ticket_checked_category(nmt_ticket ticket);

/* The ticket is a site's. */
void nmt_site_discharge_slow(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes);

#endif
