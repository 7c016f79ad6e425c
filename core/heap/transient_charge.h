/* The fast path of a block that counts in a transient, inside the thread's own shard. It has at
 * most NMT_STREAK_BYTES. Beside the streak's work it costs one locked instruction for each
 * transient. */
#ifndef NMT_HEAP_TRANSIENT_CHARGE_H
#define NMT_HEAP_TRANSIENT_CHARGE_H

#include "heap/charge.h"

/* For a block that has been counted in, and whose stack is due. */
nmt_ticket nmt_charge_record_site(struct nmt_shard *shard, struct nmt_category_record *record,
                                  uint64_t bytes, struct nmt_caller caller);

/* record is held, and may be a named one. NMT_NO_TICKET, with no figure changed, if it declines.
 * nmt_budgets_call_back() follows. */
NMT_INLINE nmt_ticket nmt_charge_record(struct nmt_shard *shard, struct nmt_category_record *record,
                                        uint64_t bytes, struct nmt_caller caller)
{
    if (NMT_UNLIKELY(!nmt_streak_reaches(shard, record->named)))
        return NMT_NO_TICKET;
    struct nmt_category_record *level = record;
    while (nmt_is_transient(level) && nmt_budget_take_small(level, bytes))
        level = level->above;
    if (NMT_UNLIKELY(nmt_is_transient(level) || !nmt_charge_on_credit(&shard->streak, bytes))) {
        for (; record != level; record = record->above)
            nmt_budget_add(record, -(int64_t)bytes);
        return NMT_NO_TICKET;
    }
    nmt_transient_count(shard, record, bytes, false);
    if (nmt_stack_is_due(shard, bytes))
        return nmt_charge_record_site(shard, record, bytes, caller);
    return nmt_load_plain(&record->stub) ?: nmt_ticket_of_category(record->named);
}

/* Counts a block out of its transients, and returns its ticket in the named category. */
NMT_INLINE nmt_ticket nmt_discharge_stub(struct nmt_shard *shard, struct nmt_block block)
{
    const struct nmt_stub *stub = nmt_stub_at(block.ticket);
    const nmt_ticket behind = nmt_load(&stub->behind);
    nmt_ticket own = block.ticket;
    if (behind >= NMT_FIRST_SITE) {
        own = nmt_load(&stub->parent);
        nmt_stub_drop_user(block.ticket);
    }
    struct nmt_category_record *record = shard->transient;
    if (NMT_UNLIKELY(record == NULL || nmt_load_plain(&record->stub) != own)) {
        record = nmt_stub_hold(own);
        nmt_stub_release(own, record);
        if (record == NULL)
            return behind;
        nmt_shard_keep(shard, record);
    }
    NMT_EACH_TRANSIENT_LEVEL (level, record) {
        nmt_transient_count_level(shard, level, block.bytes, true);
        nmt_budget_give_small(level, block.bytes);
    }
    return behind;
}

#endif
