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

/* The last resort, with no memory for a shard: the totals alone. */
static void count_unassigned(_Atomic uint64_t *bytes_sum, _Atomic uint64_t *blocks_sum,
                             uint64_t bytes)
{
    atomic_fetch_add(bytes_sum, bytes);
    atomic_fetch_add(blocks_sum, 1);
    nmt_publish_shared(bytes_sum);
    nmt_publish_shared(blocks_sum);
    nmt_note_loss(NMT_LOSS_DROPPED_CATEGORIES);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
}

NMT_NOINLINE nmt_ticket nmt_charge_anyhow(nmt_category category, uint64_t bytes,
                                          struct nmt_caller caller)
{
    if (!nmt_start() || nmt_current_level() == NMT_LEVEL_OFF)
        return NMT_UNTRACKED_TICKET;
    struct nmt_shard *shard = nmt_shard_enter_started();
    if (shard == NULL) {
        struct nmt_tally *tally = &nmt_header()->unassigned;
        count_unassigned(&tally->allocated_bytes, &tally->allocated_blocks, bytes);
        return nmt_ticket_of_category(NMT_ALL);
    }
    nmt_ticket ticket = nmt_shard_charge(shard, category, bytes, caller);
    nmt_shard_leave(shard);
    return ticket;
}

NMT_NOINLINE void nmt_discharge_anyhow(nmt_ticket ticket, uint64_t bytes)
{
    if (ticket == NMT_UNTRACKED_TICKET || !nmt_start())
        return;
    struct nmt_shard *shard = nmt_shard_enter_started();
    if (shard != NULL) {
        nmt_shard_discharge(shard, ticket, bytes);
        nmt_shard_leave(shard);
    } else if (category_without_cell(ticket) != NMT_NO_CATEGORY) {
        struct nmt_tally *tally = &nmt_header()->unassigned;
        count_unassigned(&tally->freed_bytes, &tally->freed_blocks, bytes);
    }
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
