#include "heap/charge.h"

#include "budget/callbacks.h"
#include "heap/transient_charge.h"

nmt_ticket nmt_finish_with_site(uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    const nmt_ticket ticket = nmt_charge_site(shard, bytes, caller);
    nmt_shard_leave_fast(shard);
    return ticket;
}

nmt_ticket nmt_charge_record_site(struct nmt_shard *shard, struct nmt_category_record *record,
                                  uint64_t bytes, struct nmt_caller caller)
{
    const nmt_ticket site = nmt_charge_site(shard, bytes, caller);
    return nmt_is_transient(record)
               ? nmt_transient_ticket(shard, record, (struct nmt_block){bytes, site})
               : site;
}

/* For a transient, an alias, or a handle that is unknown. */
static NMT_NOINLINE nmt_ticket finish_by_record(nmt_category category, uint64_t bytes,
                                                struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    struct nmt_category_record *record = nmt_shard_hold(shard, category);
    const nmt_ticket ticket =
        record != NULL ? nmt_charge_record(shard, record, bytes, caller) : NMT_NO_TICKET;
    nmt_shard_leave_fast(shard);
    if (NMT_UNLIKELY(ticket == NMT_NO_TICKET))
        return nmt_charge_slow(category, bytes, caller);
    nmt_budgets_call_back();
    return ticket;
}

nmt_ticket nmt_finish_charge(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    if (category >= NMT_MAX_CATEGORIES)
        return finish_by_record(category, bytes, caller);
    struct nmt_shard *shard = nmt_self.shard;
    bool is_charged =
        nmt_streak_reaches(shard, category) && nmt_charge_on_credit(&shard->streak, bytes);
    if (is_charged && nmt_stack_is_due(shard, bytes))
        return nmt_finish_with_site(bytes, caller);
    nmt_shard_leave_fast(shard);
    return is_charged ? nmt_ticket_of_category(category) : nmt_charge_slow(category, bytes, caller);
}

static NMT_NOINLINE nmt_ticket leave_transients(struct nmt_shard *shard, struct nmt_block block)
{
    return nmt_discharge_stub(shard, block);
}

void nmt_finish_discharge(struct nmt_block block)
{
    struct nmt_shard *shard = nmt_self.shard;
    enum nmt_discharge result = NMT_DECLINED;
    nmt_category category;
    if (nmt_ticket_is_stub(block.ticket))
        block.ticket = leave_transients(shard, block);
    if (nmt_discharge_site(shard, block, NMT_BLOCK_IN_HAND, &category)) {
        block.ticket = nmt_ticket_of_category(category);
        if (nmt_streak_reaches(shard, category))
            result = nmt_discharge_on_credit(&shard->streak, block.bytes);
    }
    if (NMT_UNLIKELY(result == NMT_OWES_BUDGETS))
        return nmt_finish_with_budgets(block.bytes);
    nmt_shard_leave_fast(shard);
    if (NMT_UNLIKELY(result == NMT_DECLINED))
        nmt_discharge_slow(block);
}
