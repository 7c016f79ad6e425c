#include "heap/charge.h"

#include "budget/callbacks.h"

NMT_INLINE nmt_ticket charge_site(struct nmt_shard *shard, uint64_t bytes, struct nmt_caller caller)
{
    const struct nmt_cached_stack *cached;
    return nmt_site_find_fast(shard, caller, &cached) && nmt_site_charge_fast(shard, cached, bytes)
               ? cached->ticket
               : nmt_site_charge_slow(shard, shard->streak.in.category, bytes, caller);
}

nmt_ticket nmt_finish_with_site(uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    const nmt_ticket ticket = charge_site(shard, bytes, caller);
    nmt_shard_leave_fast(shard);
    return ticket;
}

NMT_INLINE bool reaches(struct nmt_shard *shard, nmt_category category)
{
    return shard->streak.in.category == category || nmt_streak_move(shard, category);
}

/* Gives back to the transients from one up to another. */
NMT_INLINE void give_back(struct nmt_category_record *level, const struct nmt_category_record *end,
                          uint64_t bytes)
{
    for (; level != end && nmt_is_transient(level); level = level->above)
        nmt_budget_add(level, -(int64_t)bytes);
}

NMT_INLINE bool take_all(struct nmt_shard *shard, struct nmt_category_record *record,
                         uint64_t bytes)
{
    struct nmt_category_record *level = record;
    while (nmt_is_transient(level) && nmt_budget_take(level, bytes))
        level = level->above;
    if (NMT_LIKELY(!nmt_is_transient(level) && nmt_charge_on_credit(&shard->streak, bytes)))
        return true;
    give_back(record, level, bytes);
    return false;
}

/* For a transient, an alias, or a handle that is unknown. */
static NMT_NOINLINE nmt_ticket finish_by_record(nmt_category category, uint64_t bytes,
                                                struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_self.shard;
    struct nmt_category_record *record = nmt_shard_hold(shard, category);
    if (NMT_UNLIKELY(record == NULL || !reaches(shard, record->named) ||
                     !take_all(shard, record, bytes))) {
        nmt_shard_leave_fast(shard);
        return nmt_charge_slow(category, bytes, caller);
    }
    nmt_transient_count(shard, record, bytes, false);
    nmt_ticket ticket = nmt_load(&record->stub) ?: nmt_ticket_of_category(record->named);
    if (nmt_stack_is_due(shard, bytes)) {
        ticket = charge_site(shard, bytes, caller);
        if (nmt_is_transient(record))
            ticket = nmt_transient_ticket(shard, record, (struct nmt_block){bytes, ticket});
    }
    nmt_shard_leave_fast(shard);
    nmt_budgets_call_back();
    return ticket;
}

nmt_ticket nmt_finish_charge(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    if (category >= NMT_MAX_CATEGORIES)
        return finish_by_record(category, bytes, caller);
    struct nmt_shard *shard = nmt_self.shard;
    bool is_charged = reaches(shard, category) && nmt_charge_on_credit(&shard->streak, bytes);
    if (is_charged && nmt_stack_is_due(shard, bytes))
        return nmt_finish_with_site(bytes, caller);
    nmt_shard_leave_fast(shard);
    return is_charged ? nmt_ticket_of_category(category) : nmt_charge_slow(category, bytes, caller);
}

/* Counts a block out of its transients, and returns its ticket in the named category. */
static NMT_NOINLINE nmt_ticket leave_transients(struct nmt_shard *shard, struct nmt_block block)
{
    const struct nmt_stub *stub = nmt_stub_at(block.ticket);
    const nmt_ticket behind = nmt_load(&stub->behind);
    const nmt_ticket own = behind < NMT_FIRST_SITE ? block.ticket : nmt_load(&stub->parent);
    struct nmt_category_record *record = shard->transient;
    if ((record == NULL || nmt_load(&record->stub) != own) && (record = nmt_stub_hold(own)) != NULL)
        nmt_shard_keep(shard, record);
    if (record != NULL) {
        nmt_transient_count(shard, record, block.bytes, true);
        give_back(record, NULL, block.bytes);
    }
    if (record == NULL || nmt_load(&record->stub) != block.ticket)
        nmt_stub_release(block.ticket, record);
    return behind;
}

void nmt_finish_discharge(struct nmt_block block)
{
    struct nmt_shard *shard = nmt_self.shard;
    enum nmt_discharge result = NMT_DECLINED;
    nmt_category category;
    if (nmt_ticket_is_stub(block.ticket))
        block.ticket = leave_transients(shard, block);
    if (nmt_discharge_site(shard, block, &category)) {
        block.ticket = nmt_ticket_of_category(category);
        if (reaches(shard, category))
            result = nmt_discharge_on_credit(&shard->streak, block.bytes);
    }
    if (NMT_UNLIKELY(result == NMT_OWES_BUDGETS))
        return nmt_finish_with_budgets(block.bytes);
    nmt_shard_leave_fast(shard);
    if (NMT_UNLIKELY(result == NMT_DECLINED))
        nmt_discharge_slow(block);
}
