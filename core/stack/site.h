/* Sites: each pair of a category and a call stack is interned once, and named by a ticket.
 *
 * A stack is known by a 64-bit hash of its frames' codes. Its frames are stored only when it is
 * new. */
#ifndef NMT_STACK_SITE_H
#define NMT_STACK_SITE_H

#include "stack/frames.h"
#include "stack/modules.h"
#include "thread/shard.h"

#define NMT_CACHED_CELLS 1024

/* The part of a shard that only the detail level needs. */
struct nmt_stack_state {
    uint64_t cached_cells[NMT_CACHED_CELLS]; /* by ticket: see cell.h */
    uint32_t held_spares, earned_spares, eviction_hand;
    uint64_t walks;
    uint64_t epoch, user_count; /* the shard's, when this was last brought up to date */
    uint32_t code_generation;

    struct nmt_batch sites, cells;
    struct nmt_walker walker;
    struct nmt_frame_writer frames;
};

/* Brings what a shard knows of sites and code up to date. Comes before any other use of it in each
 * epoch, unless that is nmt_stack_state_of(). */
void nmt_stacks_catch_up(struct nmt_shard *shard);

struct nmt_stack_state *nmt_stack_state_slow(struct nmt_shard *shard);

/* Up to date; or NULL if there is no memory for it. */
NMT_INLINE struct nmt_stack_state *nmt_stack_state_of(struct nmt_shard *shard)
{
    return NMT_LIKELY(shard->stacks != NULL && shard->stacks->epoch == shard->epoch)
               ? shard->stacks
               : nmt_stack_state_slow(shard);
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

/* These two return NMT_NO_TICKET if there is no such site, or no room. The stack is the inner part
 * of the shard's last walk, of which stored_count frames are stored. */
nmt_ticket nmt_site_find(nmt_category category, struct nmt_stack stack);
nmt_ticket nmt_site_add(struct nmt_shard *shard, nmt_category category, struct nmt_stack stack,
                        uint32_t stored_count);

/* A further site for the same stack, which nmt_site_find() never returns. */
nmt_ticket nmt_site_add_twin(struct nmt_shard *shard, nmt_ticket original);

/* Walks the stack and returns its site or, for lack of room, the category's ticket. The bytes that
 * are asked for count only near the cap. */
nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                         struct nmt_caller caller);

/* After nmt_tables_restart_stacks(): a stack that comes again gets a new site. */
void nmt_sites_restart(void);

/* Notes that a stack was lost, and returns the category's ticket. */
nmt_ticket nmt_site_drop(nmt_category category);

/* The ticket for a known category at the current level. Counts nothing. */
NMT_INLINE nmt_ticket nmt_ticket_here(struct nmt_shard *shard, nmt_category category,
                                      uint64_t bytes, struct nmt_caller caller)
{
    return shard->level == NMT_LEVEL_DETAIL ? nmt_site_here(shard, category, bytes, caller)
                                            : nmt_ticket_of_category(category);
}

#endif
