#include "charge.h"

#include "category.h"
#include "cell.h"

#include <nmt/heap.h>

nmt_ticket nmt_charge_site(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                           struct nmt_caller caller)
{
    nmt_ticket ticket = nmt_site_here(shard, category, caller);
    if (NMT_UNLIKELY(ticket < NMT_FIRST_SITE))
        return ticket;
    struct nmt_cell *cell = nmt_cell_of(shard, ticket);
    if (NMT_UNLIKELY(cell == NULL))
        return nmt_site_drop(category);
    nmt_tally_allocate(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    return ticket;
}

static NMT_COLD nmt_category category_without_cell(nmt_ticket ticket)
{
    if (nmt_ticket_is_site(ticket)) {
        nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
        return nmt_ticket_category(ticket);
    }
    if (nmt_category_is_known(ticket - 1))
        return ticket - 1;
    if (ticket != NMT_NO_TICKET && ticket != NMT_UNTRACKED_TICKET)
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
    return NMT_NO_CATEGORY;
}

nmt_category nmt_discharge_site(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes)
{
    struct nmt_cell *cell = ticket >= NMT_FIRST_SITE ? nmt_cell_of(shard, ticket) : NULL;
    if (NMT_UNLIKELY(cell == NULL))
        return category_without_cell(ticket);
    nmt_tally_free(&cell->tally, bytes, nmt_load(&nmt_mirror_distance));
    return cell->category;
}

nmt_ticket nmt_charge(nmt_category category, size_t bytes)
{
    if (!nmt_shard_try_enter())
        return nmt_charge_anyhow(category, bytes, NMT_CALLER());
    struct nmt_shard *shard = nmt_self.shard;
    nmt_ticket ticket = nmt_shard_charge(shard, category, bytes, NMT_CALLER());
    nmt_shard_leave_own(shard);
    return ticket;
}

void nmt_discharge(nmt_ticket ticket, size_t bytes)
{
    if (!nmt_shard_try_enter()) {
        nmt_discharge_anyhow(ticket, bytes);
        return;
    }
    struct nmt_shard *shard = nmt_self.shard;
    nmt_shard_discharge(shard, ticket, bytes);
    nmt_shard_leave_own(shard);
}
