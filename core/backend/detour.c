#include "category.h"
#include "cell.h"
#include "charge.h"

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
    } else if (nmt_ticket_is_site(ticket) || nmt_category_is_known(ticket - 1)) {
        struct nmt_tally *tally = &nmt_header()->unassigned;
        count_unassigned(&tally->freed_bytes, &tally->freed_blocks, bytes);
    }
}
