#include "stack/charge.h"

#include "ledger/notes.h"
#include "stack/cap.h"

static nmt_ticket find_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                            struct nmt_caller caller, struct nmt_cell **cell)
{
    nmt_ticket ticket = nmt_site_here(shard, category, bytes, caller);
    if (NMT_UNLIKELY(ticket < NMT_FIRST_SITE) ||
        NMT_LIKELY((*cell = nmt_cell_of(shard, ticket, NMT_CELL_IF_ROOM)) != NULL))
        return ticket;
    /* A shortened site is shared by many stacks, so it is worth a cell even near the cap. */
    uint32_t depth = NMT_MIN(shard->stacks->walker.trail.count, shard->depth);
    if (nmt_site_record(ticket)->depth == depth &&
        (ticket = nmt_cap_choose_site(shard, category, bytes)) < NMT_FIRST_SITE)
        return ticket;
    *cell = nmt_cell_of(shard, ticket, NMT_CELL_ANYWAY);
    return *cell != NULL ? ticket : nmt_site_drop(category);
}

nmt_ticket nmt_site_charge_slow(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                struct nmt_caller caller)
{
    shard->bytes_until_stack = shard->level == NMT_LEVEL_DETAIL ? -1 : INT64_MAX;
    if (NMT_UNLIKELY(shard->level != NMT_LEVEL_DETAIL))
        return nmt_ticket_of_category(category);
    struct nmt_cell *cell = NULL;
    nmt_ticket ticket = find_site(shard, category, bytes, caller, &cell);
    if (NMT_LIKELY(cell != NULL)) {
        nmt_tally_allocate(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
        nmt_stack_cache_consider(shard, caller, ticket, nmt_load(&cell->tally.allocated_blocks));
    }
    return ticket;
}

nmt_category nmt_site_discharge(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    if (ticket < NMT_FIRST_SITE)
        return nmt_category_is_known(ticket - 1) ? ticket - 1 : NMT_NO_CATEGORY;
    struct nmt_cell *cell = shard != NULL && nmt_ticket_has_record(ticket)
                                ? nmt_cell_of(shard, ticket, NMT_CELL_ANYWAY)
                                : NULL;
    if (NMT_LIKELY(cell != NULL)) {
        nmt_tally_free(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
        return cell->category;
    }
    if (!nmt_ticket_is_site(ticket))
        return NMT_NO_CATEGORY;
    if (shard != NULL)
        nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
    return nmt_site_record(ticket)->category;
}
