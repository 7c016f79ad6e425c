/* Sites: each pair of a category and a call stack is interned once, and named by a ticket.
 *
 * A stack is known by a 64-bit hash of its frames' codes. Its frames are stored only when it is
 * new. */
#ifndef NMT_SITE_H
#define NMT_SITE_H

#include "modules.h"
#include "shard.h"

/* What nmt_charge() returns while tracking is off. */
#define NMT_UNTRACKED_TICKET (NMT_FIRST_SITE - 1)

#define NMT_HOLDINGS 1024

/* Records that a shard has taken from a table and not used yet, as offsets. */
struct nmt_batch {
    uint32_t next, end;
};

/* The part of a shard that only the detail level needs. */
struct nmt_site_cache {
    uint64_t holdings[NMT_HOLDINGS]; /* by ticket: see cell.h */
    uint32_t held_spares, earned_spares, eviction_hand;
    uint64_t walks;

    struct nmt_batch sites, cells, frames;
    struct nmt_walker walker;

    /* The last stack that this shard stored, outermost first: the next one shares its prefix. */
    uint32_t stored_count;
    struct nmt_stored_frame {
        uint32_t code, index;
    } stored[NMT_TRAIL_FRAMES];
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

/* Walks the stack and returns its site or, for lack of room, the category's ticket. */
nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category, struct nmt_caller caller);
/* Notes that a stack was lost, and returns the category's ticket. */
nmt_ticket nmt_site_drop(nmt_category category);

/* The ticket for a known category at the current level. Counts nothing. */
NMT_INLINE nmt_ticket nmt_ticket_here(struct nmt_shard *shard, nmt_category category,
                                      struct nmt_caller caller)
{
    return shard->level == NMT_LEVEL_DETAIL ? nmt_site_here(shard, category, caller)
                                            : nmt_ticket_of_category(category);
}

#endif
