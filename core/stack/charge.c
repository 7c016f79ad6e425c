#include "stack/charge.h"

#include "ledger/notes.h"
#include "stack/cap.h"
#include "thread/category.h"

/* For a site that has no room for a cell. A shortened site is shared by many stacks, so that is
 * worth one even near the cap. */
static NMT_COLD nmt_ticket charge_near_cap(struct nmt_shard *shard, struct nmt_site_kind kind,
                                           uint64_t bytes, nmt_ticket ticket)
{
    uint32_t depth = NMT_MIN(shard->stacks->walker.trail.count, shard->depth);
    if (nmt_site_record(ticket)->facts.depth == depth)
        ticket = nmt_cap_choose_site(shard, kind, bytes);
    return ticket < NMT_FIRST_SITE ||
                   nmt_site_count(shard, ticket, bytes, NMT_SITE_ALLOCATE, NMT_CELL_ANYWAY)
               ? ticket
               : nmt_site_drop(kind.category);
}

nmt_ticket nmt_site_charge_slow(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                struct nmt_caller caller)
{
    struct nmt_site_kind kind = {category, 0};
    if (!nmt_sampler_takes(shard, bytes, &kind.size_class))
        return nmt_ticket_of_category(category);
    struct nmt_stack_state *state = nmt_stack_state_of(shard);
    if (NMT_UNLIKELY(state == NULL))
        return nmt_site_drop(category);

    /* Samples are too few for the cache to pay. */
    const struct nmt_home home = nmt_home_of(&state->walker, caller);
    const bool is_cacheable = kind.size_class == 0 && home.range.end != 0;
    const uintptr_t height = home.range.end - nmt_caller_slot(caller);
    if (is_cacheable && !home.is_fiber) {
        shard->stack_top = home.range.end;
        shard->stack_bytes = home.range.end - home.range.start;
    }
    const struct nmt_cached_stack *cached;
    if (is_cacheable && nmt_stack_cache_find(shard, category, caller, height, &cached) &&
        nmt_site_count(shard, cached->ticket, bytes, NMT_SITE_ALLOCATE, NMT_CELL_IF_ROOM))
        return cached->ticket;

    nmt_ticket ticket = nmt_site_of_walk(
        shard, kind, bytes, nmt_stack_here(&state->walker, caller, &home, shard->depth));
    if (NMT_UNLIKELY(ticket < NMT_FIRST_SITE))
        return ticket;
    uint64_t charges = nmt_site_count(shard, ticket, bytes, NMT_SITE_ALLOCATE, NMT_CELL_IF_ROOM);
    if (NMT_UNLIKELY(charges == 0))
        return charge_near_cap(shard, kind, bytes, ticket);
    if (is_cacheable)
        nmt_stack_cache_consider(shard, caller, height, ticket, charges);
    return ticket;
}

nmt_category nmt_ticket_checked_category(nmt_ticket ticket)
{
    bool is_known = ticket < NMT_FIRST_SITE ? nmt_category_is_named(nmt_category_of_ticket(ticket))
                                            : nmt_ticket_is_site(ticket);
    return is_known ? nmt_ticket_category(ticket) : NMT_NO_CATEGORY;
}

void nmt_site_discharge_slow(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    const enum nmt_site_change change =
        nmt_is_temporary(shard, NMT_BLOCK_IN_HAND) ? NMT_SITE_FREE_TEMPORARY : NMT_SITE_FREE;
    shard->newest_block = NULL;
    if (nmt_site_count(shard, ticket, bytes, change, NMT_CELL_ANYWAY) == 0)
        nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
}
