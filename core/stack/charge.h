/* Counts a block in or out of its site. nmt_stacks_catch_up() has been called in this epoch. */
#ifndef NMT_STACK_CHARGE_H
#define NMT_STACK_CHARGE_H

#include "stack/cache.h"
#include "stack/cell.h"
#include "stack/sampler.h"
#include "stack/temporary.h"

/* These two are for a block whose stack is due, and that the streak has counted. The first finds
 * the caller's stack in the cache, and the second counts the block there. Neither makes a call. */
NMT_INLINE bool nmt_site_find_fast(const struct nmt_shard *shard, struct nmt_caller caller,
                                   const struct nmt_cached_stack **cached)
{
    uintptr_t top = shard->stack_top, bytes = shard->stack_bytes;
    if (NMT_OS_TRACKS_STACKS && bytes != 0) {
        const struct nmt_range stack = nmt_os_current_stack();
        top = stack.end;
        bytes = stack.end - stack.start;
    }
    const uintptr_t height = top - nmt_caller_slot(caller);
    return NMT_LIKELY(height < bytes) &&
           nmt_stack_cache_find(shard, shard->streak.in.category, caller, height, cached);
}

NMT_INLINE bool nmt_site_charge_fast(const struct nmt_shard *shard,
                                     const struct nmt_cached_stack *cached, uint64_t bytes)
{
    return nmt_site_count_fast(shard, cached->ticket, cached->site, bytes, NMT_SITE_ALLOCATE,
                               &(nmt_category){0});
}

/* Every case. Returns the site or, if the block gets none, the category's ticket. */
nmt_ticket nmt_site_charge_slow(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                struct nmt_caller caller);

/* The category of a ticket of any value, or NMT_NO_CATEGORY if it stands for no charge. */
nmt_category nmt_ticket_checked_category(nmt_ticket ticket);

/* In these two the ticket is a site's. The first gives its category. The second is for the block in
 * hand. */
NMT_INLINE bool nmt_site_discharge_fast(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes,
                                        const void *block, nmt_category *category)
{
    if (NMT_UNLIKELY(!nmt_streak_is_going(&shard->streak)))
        return false;
    /* Two copies, in each of which the change is a constant. */
    const bool is_counted =
        nmt_is_temporary(shard, block)
            ? nmt_site_count_fast(shard, ticket, NULL, bytes, NMT_SITE_FREE_TEMPORARY, category)
            : nmt_site_count_fast(shard, ticket, NULL, bytes, NMT_SITE_FREE, category);
    if (NMT_LIKELY(is_counted))
        shard->newest_block = NULL;
    return is_counted;
}

void nmt_site_discharge_slow(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes);

#endif
