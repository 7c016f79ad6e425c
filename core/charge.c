#include "charge.h"

#include "backend/backend.h"
#include "cap.h"
#include "category.h"
#include "cell.h"

#include <nmt/heap.h>

nmt_ticket nmt_charge_walked_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                                  struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_site_here(shard, category, bytes, caller);
    if (NMT_UNLIKELY(ticket < NMT_FIRST_SITE))
        return ticket;
    /* A shortened site is shared by many stacks, so it is worth a cell even near the cap. */
    struct nmt_cell *cell = nmt_cell_of(shard, ticket, NMT_CELL_IF_ROOM);
    if (NMT_UNLIKELY(cell == NULL)) {
        if (nmt_site_record(ticket)->depth ==
                NMT_MIN(shard->sites->walker.trail.count, shard->depth) &&
            (ticket = nmt_cap_choose_site(shard, category, bytes)) < NMT_FIRST_SITE)
            return ticket;
        if ((cell = nmt_cell_of(shard, ticket, NMT_CELL_ANYWAY)) == NULL)
            return nmt_site_drop(category);
    }
    nmt_tally_allocate(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    nmt_shortcut_consider(shard, caller, ticket, nmt_load(&cell->tally.allocated_blocks));
    return ticket;
}

static nmt_category category_without_cell(nmt_ticket ticket)
{
    nmt_category category = nmt_charged_category(ticket);
    if (category == NMT_NO_CATEGORY) {
        if (ticket != NMT_NO_TICKET && ticket != NMT_UNTRACKED_TICKET)
            nmt_note_loss(NMT_LOSS_BAD_CALLS);
    } else if (ticket >= NMT_FIRST_SITE) {
        nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
    }
    return category;
}

void nmt_shard_discharge_in_full(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    struct nmt_cell *cell =
        ticket >= NMT_FIRST_SITE ? nmt_cell_of(shard, ticket, NMT_CELL_ANYWAY) : NULL;
    if (cell != NULL)
        nmt_tally_free(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    nmt_category category = cell != NULL ? cell->category : category_without_cell(ticket);
    if (category != NMT_NO_CATEGORY)
        nmt_accounts_count(shard, category, bytes, true);
}

static NMT_NOINLINE nmt_ticket charge_in_full(nmt_category category, size_t bytes,
                                              struct nmt_caller caller)
{
    if (bytes > NMT_MAX_BLOCK_BYTES || !nmt_shard_try_enter())
        return nmt_charge_anyhow(category, bytes, caller);
    struct nmt_shard *shard = nmt_self.shard;
    nmt_ticket ticket = nmt_shard_charge(shard, category, bytes, caller);
    nmt_shard_leave_own(shard);
    return ticket;
}

nmt_ticket nmt_charge(nmt_category category, size_t bytes)
{
    nmt_ticket ticket;
    if (NMT_LIKELY(bytes <= NMT_MAX_BLOCK_BYTES && nmt_may_charge_quickly() &&
                   nmt_charge_quickly(NMT_USUALLY_CATEGORISED, category, bytes, &ticket)))
        return ticket;
    return charge_in_full(category, bytes, NMT_CALLER());
}

NMT_NOINLINE void nmt_discharge_in_full(nmt_ticket ticket, uint64_t bytes)
{
    if (bytes > NMT_MAX_BLOCK_BYTES || !nmt_shard_try_enter()) {
        nmt_discharge_anyhow(ticket, bytes);
        return;
    }
    struct nmt_shard *shard = nmt_self.shard;
    nmt_shard_discharge_in_full(shard, ticket, bytes);
    nmt_shard_leave_own(shard);
}

void nmt_discharge(nmt_ticket ticket, size_t bytes)
{
    if (NMT_UNLIKELY(ticket >= NMT_FIRST_SITE && !nmt_ticket_has_record(ticket)))
        nmt_bad_call();
    else if (NMT_UNLIKELY(bytes > NMT_MAX_BLOCK_BYTES ||
                          !nmt_discharge_quickly(NMT_USUALLY_CATEGORISED, ticket, bytes)))
        nmt_discharge_in_full(ticket, bytes);
}
