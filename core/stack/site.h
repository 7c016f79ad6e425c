/* Sites: each pair of a category and a call stack is interned once, and named by a ticket.
 *
 * A stack is known by a 64-bit hash of its frames' codes. Its frames are stored only when it is
 * new. */
#ifndef NMT_STACK_SITE_H
#define NMT_STACK_SITE_H

#include "stack/fibers.h"
#include "stack/frames.h"
#include "stack/modules.h"
#include "thread/shard.h"

#define NMT_CACHED_CELLS 1024

/* The part of a shard that only stacks need. */
struct nmt_stack_state {
    uint64_t cached_cells[NMT_CACHED_CELLS]; /* by ticket: see cell.h */
    uint32_t held_cells, earned_cells, eviction_hand;
    uint64_t epoch, user_count; /* the shard's, when this was last brought up to date */

    struct nmt_batch sites, cells, frames;
    struct nmt_walker walker;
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

NMT_INLINE struct nmt_site_record *nmt_site_record(nmt_ticket ticket)
{
    return NMT_RECORD(NMT_TABLE_SITES, struct nmt_site_record, ticket - NMT_FIRST_SITE);
}

/* Of a ticket that nmt gave out. */
NMT_INLINE nmt_category nmt_ticket_category(nmt_ticket ticket)
{
    return ticket < NMT_FIRST_SITE ? nmt_category_of_ticket(ticket)
                                   : nmt_site_record(ticket)->facts.category;
}

/* Walks the caller's stack, with codes that are current. home is from nmt_home_of(). */
struct nmt_stack nmt_stack_here(struct nmt_walker *walker, struct nmt_caller caller,
                                const struct nmt_home *home, uint32_t depth);

/* What sets a site apart beside its stack. */
struct nmt_site_kind {
    nmt_category category;
    unsigned size_class;
};

NMT_INLINE uint64_t nmt_site_key(struct nmt_site_kind kind, struct nmt_stack stack)
{
    uint64_t rest =
        ((uint64_t)kind.size_class * NMT_MAX_CATEGORIES + kind.category) << 2 | stack.end;
    return (stack.hash + rest + 1) * NMT_TRAIL_BASE;
}

/* These two return NMT_NO_TICKET if there is no such site, or no room. The stack is the inner part
 * of the shard's last walk, of which stored_count frames are stored. */
nmt_ticket nmt_site_find(struct nmt_site_kind kind, struct nmt_stack stack);
nmt_ticket nmt_site_add(struct nmt_shard *shard, struct nmt_site_kind kind, struct nmt_stack stack,
                        uint32_t stored_count);

/* A further site for the same stack, which nmt_site_find() never returns. */
nmt_ticket nmt_site_add_twin(struct nmt_shard *shard, nmt_ticket original);

/* The site of the shard's last walk or, for lack of room, the category's ticket. The bytes that are
 * asked for count only near the cap. */
nmt_ticket nmt_site_of_walk(struct nmt_shard *shard, struct nmt_site_kind kind, uint64_t bytes,
                            struct nmt_stack stack);

/* Walks the caller's stack, and does the same. Counts nothing. */
nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                         struct nmt_caller caller);

/* In a fork child: a stack that comes again gets a new site. */
void nmt_sites_restart(void);

/* Notes that a stack was lost, and returns the category's ticket. */
nmt_ticket nmt_site_drop(nmt_category category);

/* The ticket of a region or a thread's stack. These are never sampled. */
NMT_INLINE nmt_ticket nmt_ticket_here(struct nmt_shard *shard, uint64_t bytes,
                                      struct nmt_caller caller)
{
    return shard->level == NMT_LEVEL_DETAIL || shard->level == NMT_LEVEL_SAMPLED
               ? nmt_site_here(shard, NMT_ALL, bytes, caller)
               : nmt_ticket_of_category(NMT_ALL);
}

#endif
