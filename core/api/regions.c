/* The public calls on regions: each checks its arguments and states its rule. */
#include "budget/budget.h"
#include "region/change.h"
#include "region/context.h"
#include "region/query.h"
#include "region/region.h"
#include "region/totals.h"
#include "stack/site.h"
#include "thread/transient.h"

enum operation { RESERVE, RESERVE_AND_COMMIT, COMMIT, UNCOMMIT, RELEASE, RETAG, MOVE };

struct request {
    enum operation operation;
    nmt_space space;
    nmt_category category;
    uint64_t base, bytes, to;
};

NMT_INLINE struct nmt_region_rule rule_for(struct request request, struct nmt_shard *shard,
                                           struct nmt_caller caller)
{
    enum operation operation = request.operation;
    if (operation == UNCOMMIT)
        return nmt_commit_rule(NMT_NO_TICKET, NMT_ANOMALY_ON_HOLES);
    if (operation == RELEASE || operation == MOVE)
        return nmt_overwrite_rule(NMT_STATE_FREE, NMT_ANOMALY_ON_HOLES);
    if (operation == RETAG)
        return NMT_RETAG_RULE;

    nmt_ticket stack = nmt_ticket_here(shard, request.bytes, caller);
    nmt_region_state state = nmt_state_owned_by(NMT_REGION_PROGRAM, NMT_ALL, stack);
    if (operation != RESERVE)
        state |= nmt_state_committed_by(stack);
    if (operation != COMMIT)
        return nmt_overwrite_rule(state, NMT_ANOMALY_ON_REGIONS);
    struct nmt_region_rule rule = nmt_commit_rule(stack, NMT_ANOMALY_ON_HOLES);
    rule.fill = state;
    return rule;
}

NMT_INLINE bool is_valid(struct request request)
{
    bool is_known = request.category == NMT_ALL || request.operation == COMMIT ||
                    nmt_category_find(request.category) != NULL;
    /* A budget would take so many for a release. */
    if (NMT_UNLIKELY(request.bytes > INT64_MAX) && nmt_hard_budgets_exist() &&
        request.space == NMT_PROCESS_SPACE &&
        (request.operation == COMMIT || request.operation == RESERVE_AND_COMMIT))
        return false;
    return request.bytes <= UINT64_MAX - NMT_MAX(request.base, request.to) && is_known;
}

NMT_INLINE nmt_status submit(struct request request, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (NMT_UNLIKELY(shard == NULL))
        return nmt_regions_drop_change();
    if (request.category == NMT_SCOPE_CATEGORY)
        request.category = shard->scope;
    bool is_sound = is_valid(request);
    if (NMT_UNLIKELY(!is_sound || request.bytes == 0)) {
        nmt_shard_leave(shard);
        return is_sound ? NMT_OK : nmt_bad_call();
    }
    struct nmt_change change = {
        .kind = request.operation == MOVE ? NMT_CHANGE_MOVE : NMT_CHANGE_APPLY,
        .space = request.space,
        .start = request.base,
        .end = request.base + request.bytes,
        .rule = rule_for(request, shard, caller),
        .to = request.to,
    };
    return nmt_regions_submit(shard, &change, request.category);
}

/* In any other space every bit counts. */
NMT_INLINE uint64_t key_in(nmt_space space, uint64_t address)
{
    return space == NMT_PROCESS_SPACE ? nmt_untagged(address) : address;
}

#define SUBMIT(operation, space, category, base, bytes, to)                                        \
    submit((struct request){operation, space, category, key_in(space, base), bytes,                \
                            key_in(space, to)},                                                    \
           NMT_CALLER())

nmt_status nmt_space_reserve(nmt_space space, nmt_category category, uint64_t base, uint64_t bytes)
{
    return SUBMIT(RESERVE, space, category, base, bytes, 0);
}

nmt_status nmt_space_reserve_and_commit(nmt_space space, nmt_category category, uint64_t base,
                                        uint64_t bytes)
{
    return SUBMIT(RESERVE_AND_COMMIT, space, category, base, bytes, 0);
}

nmt_status nmt_space_commit(nmt_space space, uint64_t base, uint64_t bytes)
{
    return SUBMIT(COMMIT, space, NMT_SCOPE_CATEGORY, base, bytes, 0);
}

nmt_status nmt_space_uncommit(nmt_space space, uint64_t base, uint64_t bytes)
{
    return SUBMIT(UNCOMMIT, space, NMT_ALL, base, bytes, 0);
}

nmt_status nmt_space_release(nmt_space space, uint64_t base, uint64_t bytes)
{
    return SUBMIT(RELEASE, space, NMT_ALL, base, bytes, 0);
}

nmt_status nmt_space_retag(nmt_space space, nmt_category category, uint64_t base, uint64_t bytes)
{
    return SUBMIT(RETAG, space, category, base, bytes, 0);
}

nmt_status nmt_space_move(nmt_space space, uint64_t from, uint64_t to, uint64_t bytes)
{
    return SUBMIT(MOVE, space, NMT_ALL, from, bytes, to);
}

/* These do not call the above, which would then take them for the caller. */

nmt_status nmt_region_reserve(nmt_category category, const void *base, size_t bytes)
{
    return SUBMIT(RESERVE, NMT_PROCESS_SPACE, category, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_reserve_and_commit(nmt_category category, const void *base, size_t bytes)
{
    return SUBMIT(RESERVE_AND_COMMIT, NMT_PROCESS_SPACE, category, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_commit(const void *base, size_t bytes)
{
    return SUBMIT(COMMIT, NMT_PROCESS_SPACE, NMT_SCOPE_CATEGORY, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_uncommit(const void *base, size_t bytes)
{
    return SUBMIT(UNCOMMIT, NMT_PROCESS_SPACE, NMT_ALL, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_release(const void *base, size_t bytes)
{
    return SUBMIT(RELEASE, NMT_PROCESS_SPACE, NMT_ALL, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_retag(nmt_category category, const void *base, size_t bytes)
{
    return SUBMIT(RETAG, NMT_PROCESS_SPACE, category, (uintptr_t)base, bytes, 0);
}

nmt_status nmt_region_move(const void *from, const void *to, size_t bytes)
{
    return SUBMIT(MOVE, NMT_PROCESS_SPACE, NMT_ALL, (uintptr_t)from, bytes, (uintptr_t)to);
}

NMT_INLINE nmt_status find(nmt_space space, uint64_t address, nmt_region *out)
{
    if (NMT_UNLIKELY(out == NULL))
        return NMT_EINVAL;
    struct nmt_shard *shard = nmt_shard_enter();
    if (NMT_UNLIKELY(shard == NULL))
        return nmt_tracking_status() ?: NMT_ENOMEM;
    nmt_status status = nmt_regions_find(&shard->regions, space, key_in(space, address), out);
    if (status == NMT_OK && NMT_UNLIKELY(out->category >= NMT_MAX_CATEGORIES))
        nmt_region_name_category(&shard->regions, out);
    nmt_shard_leave(shard);
    return status;
}

nmt_status nmt_space_find(nmt_space space, uint64_t address, nmt_region *out)
{
    return find(space, address, out);
}

nmt_status nmt_region_find(const void *address, nmt_region *out)
{
    return find(NMT_PROCESS_SPACE, (uintptr_t)address, out);
}

nmt_status nmt_space_list(nmt_space space, uint64_t from, nmt_region *out, size_t capacity,
                          size_t *count)
{
    if (count == NULL || (out == NULL && capacity > 0))
        return NMT_EINVAL;
    *count = 0;
    void *hint = NULL;
    const nmt_status status =
        nmt_tracking_status()
            ?: nmt_regions_list(&hint, space, key_in(space, from), out, capacity, count);
    for (size_t i = 0; i < *count; i++)
        nmt_region_name_category(&hint, &out[i]);
    return status;
}

nmt_status nmt_space_totals(nmt_space space, nmt_category category, nmt_region_totals *out)
{
    struct nmt_category_record *held =
        out != NULL && nmt_start() ? nmt_category_hold(category) : NULL;
    if (held == NULL)
        return NMT_EINVAL;
    struct nmt_space_record *record;
    nmt_status status = nmt_tracking_status() ?: nmt_space_open(space, &record);
    if (status == NMT_OK)
        *out = nmt_totals_read(space, held->number);
    nmt_category_release(held);
    return status;
}

nmt_status nmt_region_get_overhead(nmt_region_overhead *out)
{
    nmt_status status = out != NULL ? nmt_tracking_status() : NMT_EINVAL;
    if (status == NMT_OK) {
        out->garbage_bytes = nmt_contexts_sweep() * NMT_NODE_BYTES;
        out->node_bytes = nmt_table_used_bytes(NMT_TABLE_REGION_NODES);
    }
    return status;
}
