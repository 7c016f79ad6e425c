/* Sites: each pair of a category and a call stack is interned once, and named by a ticket.
 *
 * A stack is known by a 64-bit hash of its frames' codes. A shard asks its own cache first and the
 * process's index second, and stores the frames only of a stack that is new to both. */
#ifndef NMT_SITE_H
#define NMT_SITE_H

#include "modules.h"
#include "shard.h"

/* What nmt_charge() returns while tracking is off. */
#define NMT_UNTRACKED_TICKET (NMT_FIRST_SITE - 1)

#define NMT_RECENT_SITE_BITS 10
#define NMT_HOLDINGS         1024

/* Records that a shard has taken from a table and not used yet, as offsets. */
struct nmt_batch {
    uint32_t next, end;
};

/* The part of a shard that only the detail level needs. */
struct nmt_site_cache {
    struct nmt_recent_site {
        uint64_t key;
        nmt_ticket ticket;
    } recent[1 << NMT_RECENT_SITE_BITS];

    /* By ticket: the cell that this shard counts a site in. See cell.h. */
    struct nmt_holding {
        nmt_ticket ticket;
        uint32_t spare; /* the cell's number if it is not the site's own, or 0 */
        struct nmt_cell *cell;
    } holdings[NMT_HOLDINGS];

    struct nmt_batch sites, cells, frames;
    /* The last stack that this shard stored, outermost first: the next one shares its prefix. */
    uint32_t stored_count;
    struct nmt_stored_frame {
        uint32_t code, index;
    } stored[NMT_TRAIL_FRAMES];

    struct nmt_walker walker;
};

/* Returns an offset, or NMT_TABLE_FULL. Takes batch_bytes from the table when it needs more. */
uint32_t nmt_batch_take(struct nmt_batch *batch, unsigned table, uint32_t bytes,
                        uint32_t batch_bytes);

struct nmt_site_cache *nmt_site_cache_make(struct nmt_shard *shard);

/* NULL if there is no memory for it. */
NMT_INLINE struct nmt_site_cache *nmt_site_cache_of(struct nmt_shard *shard)
{
    return NMT_LIKELY(shard->sites != NULL) ? shard->sites : nmt_site_cache_make(shard);
}

NMT_INLINE nmt_ticket nmt_ticket_of_category(nmt_category category)
{
    return category + 1;
}

NMT_INLINE struct nmt_cell *nmt_site_record(nmt_ticket ticket)
{
    return NMT_RECORD(NMT_TABLE_SITES, struct nmt_cell, ticket - NMT_FIRST_SITE);
}

/* Of a ticket that nmt gave out. */
NMT_INLINE nmt_category nmt_ticket_category(nmt_ticket ticket)
{
    return ticket < NMT_FIRST_SITE ? ticket - 1 : nmt_site_record(ticket)->category;
}

/* Walks the caller's stack, with codes that are current. */
NMT_INLINE struct nmt_stack nmt_stack_here(struct nmt_walker *walker, struct nmt_caller caller,
                                           uint32_t depth)
{
    struct nmt_trail *trail = &walker->trail;
    struct nmt_stack stack = nmt_walk(walker, caller, depth);
    if (!nmt_modules_are_watched() &&
        (trail->frames[trail->count].code_bits & NMT_CODE_IS_TRANSIENT) != 0 &&
        !nmt_modules_confirm(trail, stack.depth)) {
        trail->is_stale = true;
        stack = nmt_walk(walker, caller, depth);
    }
    return stack;
}

NMT_INLINE uint64_t nmt_site_key(nmt_category category, struct nmt_stack stack)
{
    return (stack.hash + ((uint64_t)category << 2 | stack.end) + 1) * NMT_TRAIL_BASE;
}

NMT_INLINE struct nmt_recent_site *nmt_recent_site(struct nmt_site_cache *cache, uint64_t key)
{
    return &cache->recent[key >> (64 - NMT_RECENT_SITE_BITS)];
}

/* The site of a stack that was just walked, or for lack of room the category's ticket. */
nmt_ticket nmt_site_intern(struct nmt_shard *shard, nmt_category category, struct nmt_stack stack);
nmt_ticket nmt_site_drop(nmt_category category);

NMT_INLINE nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category,
                                    struct nmt_caller caller)
{
    struct nmt_site_cache *cache = nmt_site_cache_of(shard);
    if (NMT_UNLIKELY(cache == NULL))
        return nmt_site_drop(category);
    struct nmt_stack stack = nmt_stack_here(&cache->walker, caller, shard->depth);
    uint64_t key = nmt_site_key(category, stack);
    const struct nmt_recent_site *recent = nmt_recent_site(cache, key);
    return NMT_LIKELY(recent->key == key) ? recent->ticket
                                          : nmt_site_intern(shard, category, stack);
}

/* The ticket for a known category at the current level. Counts nothing. */
NMT_INLINE nmt_ticket nmt_ticket_here(struct nmt_shard *shard, nmt_category category,
                                      struct nmt_caller caller)
{
    return shard->level == NMT_LEVEL_DETAIL ? nmt_site_here(shard, category, caller)
                                            : nmt_ticket_of_category(category);
}

#endif
