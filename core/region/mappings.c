#include "region/mappings.h"

#include "budget/callbacks.h"
#include "budget/share.h"
#include "ledger/notes.h"
#include "region/query.h"
#include "stack/site.h"
#include "thread/transient.h"

#define RELEASE(anomaly) nmt_overwrite_rule(NMT_STATE_FREE, anomaly)

static uint64_t bytes_of(struct nmt_range range)
{
    return range.end - range.start;
}

static nmt_status submit(struct nmt_range range, struct nmt_change change, nmt_category category)
{
    if (range.start >= range.end)
        return NMT_OK;
    if (NMT_UNLIKELY(!nmt_os_has_tls())) {
        if (nmt_phase() == NMT_PHASE_RUNNING)
            nmt_note_loss(NMT_LOSS_REGION_FAILURES);
        return NMT_ENOTSUP;
    }
    change.start = range.start;
    change.end = range.end;
    return nmt_regions_submit(nmt_shard_enter(), &change, category);
}

static void record(struct nmt_range range, struct nmt_region_rule rule)
{
    submit(range, (struct nmt_change){.rule = rule, .is_forced = true}, NMT_ALL);
}

static nmt_status stash(struct nmt_mapping_call *call, struct nmt_region_rule rule)
{
    nmt_status status =
        submit(call->range,
               (struct nmt_change){NMT_CHANGE_STASH, .rule = rule, .stash = &call->stash,
                                   .keeps_budgets = call->keeps_budgets,
                                   .advance_bytes = call->advance_bytes},
               call->category);
    if (status != NMT_OK)
        call->stash = 0;
    return status;
}

/* Lays down as much of the stash as fits, and draws it out if it falls short. */
static void restore(struct nmt_mapping_call *call, struct nmt_range to)
{
    uint64_t kept_bytes = NMT_MIN(bytes_of(call->range), bytes_of(to));
    if (call->stash != 0)
        submit((struct nmt_range){call->range.start, call->range.start + kept_bytes},
               (struct nmt_change){
                   NMT_CHANGE_RESTORE, .to = to.start, .extra_bytes = bytes_of(to) - kept_bytes,
                   .stash = &call->stash, .keeps_budgets = call->keeps_budgets,
                   .advance_bytes = call->advance_bytes,
                   .restores_holes = call->rule.fill != NMT_STATE_FREE, .is_forced = true},
               NMT_ALL);
    call->keeps_budgets = false;
}

static void drop_stash(const struct nmt_mapping_call *call)
{
    struct nmt_shard *shard = call->stash != 0 ? nmt_shard_enter() : NULL;
    if (shard == NULL) /* its nodes are lost, but no figure is */
        return;
    nmt_regions_drop_stash(&shard->regions, call->stash, call->keeps_budgets);
    nmt_shard_leave(shard);
}

/* A call on given addresses cannot be undone, so where a budget may refuse it, it is recorded
 * first. */
static bool record_ahead(struct nmt_mapping_call *call)
{
    return !nmt_hard_budgets_exist() || !nmt_state_is_committed(call->rule.set) ||
           stash(call, call->rule) != NMT_EBUDGET;
}

static void note_failure(void)
{
    if (nmt_os_has_tls())
        nmt_budgets_forget_refusal();
}

struct doubt {
    struct nmt_range range; /* what is left of it */
    nmt_ticket committer;
};

static bool resolve_mapping(void *context, struct nmt_range mapping, bool is_accessible)
{
    struct doubt *doubt = context;
    struct nmt_range *range = &doubt->range;
    if (doubt->committer == NMT_NO_TICKET)
        record((struct nmt_range){range->start, NMT_MIN(mapping.start, range->end)},
               RELEASE(NMT_NO_ANOMALY));
    else
        record((struct nmt_range){NMT_MAX(mapping.start, range->start),
                                  NMT_MIN(mapping.end, range->end)},
               nmt_commit_rule(is_accessible ? doubt->committer : NMT_NO_TICKET, NMT_NO_ANOMALY));
    range->start = NMT_MAX(range->start, mapping.end);
    return range->start < range->end;
}

/* A call that fails may have done part of its work, and only the kernel knows which. committer is
 * the stack of a failed change of protection; without one, the call may have unmapped the range. */
static NMT_COLD void ask_kernel(struct nmt_range range, nmt_ticket committer)
{
    nmt_region first;
    size_t count = 0;
    if (range.start < range.end && nmt_tracking_status() == NMT_OK)
        nmt_regions_list(&(void *){NULL}, NMT_PROCESS_SPACE, range.start, &first, 1, &count);
    if (count == 1 && first.base < range.end)
        nmt_os_visit_mappings(resolve_mapping, &(struct doubt){range, committer});
}

static nmt_ticket stack_here(size_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_os_has_tls() ? nmt_shard_enter() : NULL;
    if (shard == NULL)
        return nmt_ticket_of_category(NMT_ALL);
    const nmt_ticket stack = nmt_ticket_here(shard, bytes, caller);
    nmt_shard_leave(shard);
    return stack;
}

/* For pages whose addresses the kernel is yet to choose. It only asks, so that a mapping that will
 * be refused is never made. */
static NMT_COLD bool budgets_allow(nmt_category category, uint64_t bytes)
{
    const struct nmt_share none = {0};
    for (unsigned tries = 0; nmt_tracking_status() == NMT_OK;) {
        const struct nmt_share share = {nmt_category_hold(category), bytes, 0};
        const bool fits = nmt_share_admit(&share, &none);
        if (fits)
            nmt_share_give_back(&share);
        nmt_category_release(share.category);
        if (fits || !nmt_budgets_reclaim(&tries)) {
            nmt_budgets_call_back();
            return fits;
        }
    }
    return true;
}

bool nmt_map_begin(struct nmt_mapping_call *call, struct nmt_new_mapping mapping,
                   struct nmt_caller caller)
{
    const bool has_tls = nmt_os_has_tls();
    const bool is_allocators = mapping.is_allocators || (has_tls && nmt_self.ignores != 0);
    const nmt_ticket stack = stack_here(mapping.bytes, caller);
    const nmt_region_state state =
        nmt_state_owned_by(is_allocators ? NMT_REGION_ALLOCATOR : NMT_REGION_PROGRAM, NMT_ALL,
                           stack) |
        NMT_STATE_FROM_SHIM | nmt_state_committed_by(mapping.is_accessible ? stack : NMT_NO_TICKET);
    *call = (struct nmt_mapping_call){
        mapping.overlaid,
        nmt_overwrite_rule(state, mapping.is_fixed ? NMT_NO_ANOMALY : NMT_ANOMALY_ON_REGIONS),
        .category = has_tls && !is_allocators ? nmt_scope_category() : NMT_ALL};
    if (nmt_hard_budgets_exist() && has_tls && !is_allocators && mapping.is_accessible &&
        bytes_of(mapping.overlaid) == 0 && mapping.bytes <= NMT_MAX_BLOCK_BYTES)
        return budgets_allow(call->category, mapping.bytes);
    return record_ahead(call);
}

bool nmt_map_end(struct nmt_mapping_call *call, struct nmt_range mapped)
{
    struct nmt_change change = {.rule = call->rule, .is_forced = bytes_of(call->range) != 0};
    nmt_status status = submit(mapped, change, call->category);
    if (NMT_UNLIKELY(bytes_of(mapped) == 0)) {
        note_failure();
        restore(call, call->range);
        ask_kernel(call->range, NMT_NO_TICKET);
    }
    drop_stash(call);
    return status != NMT_EBUDGET;
}

void nmt_unmap_begin(struct nmt_mapping_call *call, struct nmt_range range)
{
    *call = (struct nmt_mapping_call){.range = range, .keeps_budgets = nmt_hard_budgets_exist()};
    stash(call, RELEASE(NMT_ANOMALY_ON_HOLES));
}

void nmt_unmap_end(struct nmt_mapping_call *call, bool has_failed)
{
    if (NMT_UNLIKELY(has_failed))
        restore(call, call->range);
    drop_stash(call);
}

bool nmt_remap_begin(struct nmt_mapping_call *call, struct nmt_range from, uint64_t new_bytes,
                     bool is_copy)
{
    *call = (struct nmt_mapping_call){.range = from,
                                      .keeps_budgets = nmt_hard_budgets_exist(),
                                      .advance_bytes = nmt_live(new_bytes, bytes_of(from))};
    return stash(call, is_copy ? NMT_KEEP_RULE : RELEASE(NMT_ANOMALY_ON_HOLES)) != NMT_EBUDGET;
}

void nmt_remap_end(struct nmt_mapping_call *call, struct nmt_range target, struct nmt_range moved)
{
    if (NMT_LIKELY(bytes_of(moved) != 0)) {
        record(target, RELEASE(NMT_NO_ANOMALY));
        restore(call, moved);
    } else {
        note_failure();
        restore(call, call->range);
        if (bytes_of(target) != 0) { /* it unmaps the target, and any surplus, before it moves */
            ask_kernel(target, NMT_NO_TICKET);
            ask_kernel(call->range, NMT_NO_TICKET);
        }
    }
    drop_stash(call);
}

bool nmt_protect_begin(struct nmt_mapping_call *call, struct nmt_range range, bool is_accessible,
                       struct nmt_caller caller)
{
    nmt_ticket stack = is_accessible ? stack_here(bytes_of(range), caller) : NMT_NO_TICKET;
    *call = (struct nmt_mapping_call){range, .rule = nmt_commit_rule(stack, NMT_NO_ANOMALY)};
    return record_ahead(call);
}

void nmt_protect_end(struct nmt_mapping_call *call, enum nmt_protect_result result,
                     struct nmt_caller caller)
{
    if (NMT_LIKELY(result == NMT_PROTECTED)) {
        record(call->range, call->rule);
    } else {
        note_failure();
        restore(call, call->range);
    }
    if (NMT_UNLIKELY(result == NMT_PARTLY_PROTECTED))
        ask_kernel(call->range, stack_here(bytes_of(call->range), caller));
    drop_stash(call);
}
