#include "region/change.h"

#include "budget/callbacks.h"
#include "budget/share.h"
#include "heap/occupancy.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "region/backoff.h"
#include "region/edit.h"
#include "region/space.h"
#include "region/totals.h"
#include "thread/transient.h"

/* A context's room for one change. Hooks have too little stack for it. */
struct nmt_draft {
    struct nmt_context *context;
    nmt_space space;
    bool has_effect;
    enum nmt_anomaly anomalies;
    struct nmt_deltas deltas;
    struct nmt_edit edits[2]; /* the second builds a stash, or the end of a move */
    struct nmt_tree_cursor source;
};

NMT_INLINE void count(struct nmt_draft *draft, nmt_region_state before, nmt_region_state after,
                      uint64_t bytes)
{
    uint64_t uncommitted = nmt_state_is_committed(before) ? bytes : 0;
    uint64_t committed = nmt_state_is_committed(after) ? bytes : 0;
    draft->has_effect = true;
    if (((before ^ after) & NMT_STATE_OWNER) == 0) {
        nmt_deltas_add(&draft->deltas, draft->space, after,
                       (struct nmt_effect){0, committed - uncommitted, 0});
        return;
    }
    if (before != NMT_STATE_FREE)
        nmt_deltas_add(&draft->deltas, draft->space, before,
                       (struct nmt_effect){-bytes, -uncommitted, 0});
    if (after != NMT_STATE_FREE)
        nmt_deltas_add(&draft->deltas, draft->space, after,
                       (struct nmt_effect){bytes, committed, 0});
}

#define EACH_STASHED(piece, cursor, stash)                                                         \
    for (struct nmt_piece piece = (nmt_tree_seek(cursor, stash, 1), (struct nmt_piece){0});        \
         nmt_tree_next_region(cursor, &(piece));)

/* Takes the advance of a stash, or returns it. This also holds its transients for the draft. */
static NMT_NOINLINE void count_stash(struct nmt_draft *draft, const struct nmt_change *change)
{
    struct nmt_piece last = {0};
    const uint64_t sign = !change->keeps_budgets ? 0 : change->kind == NMT_CHANGE_STASH ? 1 : -1;
    EACH_STASHED (piece, &draft->source, *change->stash) {
        const uint64_t bytes = nmt_state_is_committed(piece.state) ? piece.end - piece.start : 0;
        nmt_deltas_add(&draft->deltas, draft->space, piece.state,
                       (struct nmt_effect){.advance_bytes = sign * bytes});
        last = piece;
    }
    if (nmt_state_is_committed(last.state))
        nmt_deltas_add(&draft->deltas, draft->space, last.state,
                       (struct nmt_effect){.advance_bytes = sign * change->advance_bytes});
    draft->has_effect = true;
}

/* A stash holds the transients of its regions, once for each. */
static NMT_NOINLINE void hold_for_stash(struct nmt_draft *draft, nmt_node_ref stash)
{
    EACH_STASHED (piece, &draft->source, stash)
        nmt_category_try_hold(nmt_category_record(nmt_state_category(piece.state)));
}

static NMT_NOINLINE void let_stash_go(struct nmt_draft *draft, nmt_node_ref stash,
                                      bool keeps_budgets)
{
    EACH_STASHED (piece, &draft->source, stash) {
        struct nmt_category_record *category = nmt_category_record(nmt_state_category(piece.state));
        if (keeps_budgets && nmt_state_is_committed(piece.state) &&
            nmt_state_use(piece.state) == NMT_REGION_PROGRAM)
            nmt_share_give_back(&(struct nmt_share){category, piece.end - piece.start, 0});
        nmt_category_release(category);
    }
}

NMT_INLINE enum nmt_anomaly anomaly_of(nmt_region_state state)
{
    if (state == NMT_STATE_FREE)
        return NMT_ANOMALY_ON_HOLES;
    return state & NMT_STATE_FROM_SHIM ? NMT_ANOMALY_ON_SHIM_REGIONS : NMT_ANOMALY_ON_API_REGIONS;
}

/* Applies the rule from the edit's position to end. copy, unless NULL, gets the old pieces. */
NMT_INLINE void apply_rule(struct nmt_draft *draft, struct nmt_edit *edit, uint64_t end,
                           const struct nmt_region_rule *rule, struct nmt_edit *copy)
{
    for (struct nmt_piece old; nmt_edit_read(edit, end, &old);) {
        bool is_free = old.state == NMT_STATE_FREE;
        nmt_region_state state = is_free ? rule->fill : (old.state & rule->keep) | rule->set;
        draft->anomalies |= rule->anomaly & anomaly_of(old.state);
        if (state != old.state)
            count(draft, old.state, state, old.end - old.start);
        nmt_edit_write(edit, old.start, state);
        if (copy != NULL)
            nmt_edit_write(copy, old.start, old.state);
    }
}

/* Each draft_ function returns the new root, or 0 if there is no memory. */
NMT_INLINE nmt_node_ref draft_apply(struct nmt_draft *draft, const struct nmt_change *change,
                                    nmt_node_ref root, struct nmt_edit *copy)
{
    struct nmt_edit *edit = &draft->edits[0];
    nmt_edit_begin(edit, draft->context, root, change->start);
    apply_rule(draft, edit, change->end, &change->rule, copy);
    return nmt_edit_finish(edit);
}

static nmt_node_ref draft_stash(struct nmt_draft *draft, const struct nmt_change *change,
                                nmt_node_ref root)
{
    struct nmt_edit *copy = &draft->edits[1];
    struct nmt_piece all_free;
    nmt_edit_begin(copy, draft->context, 0, change->start);
    nmt_edit_read(copy, change->end, &all_free);
    root = draft_apply(draft, change, root, copy);
    *change->stash = nmt_edit_finish(copy);
    draft->has_effect = true; /* the stash's nodes must be kept */
    if (*change->stash == 0)
        return 0;
    if (change->keeps_budgets || nmt_transients_exist())
        count_stash(draft, change);
    return root;
}

static nmt_node_ref draft_restore(struct nmt_draft *draft, const struct nmt_change *change,
                                  nmt_node_ref root, nmt_node_ref source, enum nmt_anomaly anomaly)
{
    struct nmt_edit *edit = &draft->edits[change->kind == NMT_CHANGE_MOVE];
    nmt_edit_begin(edit, draft->context, root, change->to);
    nmt_tree_seek(&draft->source, source, change->start + 1);
    for (bool is_last = false; !is_last; nmt_tree_advance(&draft->source, 0)) {
        nmt_region_state state = nmt_tree_boundary(&draft->source)->value;
        uint64_t end = nmt_tree_next_key(&draft->source);
        is_last = end >= change->end;
        uint64_t done_bytes = (is_last ? change->end + change->extra_bytes : end) - change->start;
        struct nmt_region_rule rule = state != NMT_STATE_FREE || change->restores_holes
                                          ? nmt_overwrite_rule(state, anomaly)
                                          : NMT_KEEP_RULE;
        apply_rule(draft, edit, change->to + done_bytes, &rule, NULL);
    }
    return nmt_edit_finish(edit);
}

static nmt_node_ref draft_pass_on(struct nmt_draft *draft, const struct nmt_change *change,
                                  nmt_node_ref root)
{
    struct nmt_edit *edit = &draft->edits[0];
    nmt_edit_begin(edit, draft->context, root, change->start);
    for (struct nmt_piece old; nmt_edit_read(edit, change->end, &old);) {
        nmt_region_state state = old.state;
        if (nmt_state_category(state) == change->transient->number) {
            state = nmt_state_with_category(state, change->transient->parent);
            count(draft, old.state, state, old.end - old.start);
        }
        nmt_edit_write(edit, old.start, state);
    }
    return nmt_edit_finish(edit);
}

static NMT_NOINLINE nmt_node_ref draft_compound(struct nmt_draft *draft,
                                                const struct nmt_change *change, nmt_node_ref root)
{
    if (change->kind == NMT_CHANGE_STASH)
        return draft_stash(draft, change, root);
    if (change->kind == NMT_CHANGE_PASS_ON)
        return draft_pass_on(draft, change, root);
    if (change->kind == NMT_CHANGE_RESTORE && change->keeps_budgets)
        count_stash(draft, change);
    if (change->kind == NMT_CHANGE_RESTORE)
        return draft_restore(draft, change, root, *change->stash, change->rule.anomaly);
    nmt_node_ref lifted = draft_apply(draft, change, root, NULL);
    return lifted != 0 ? draft_restore(draft, change, lifted, root, NMT_ANOMALY_ON_REGIONS) : 0;
}

/* Runs in the read section: the root that a stopped thread leaves in the file may be stale, but
 * by W1 it stays whole. And a fork child knows from the section that totals may lag. */
NMT_INLINE void complete(struct nmt_draft *draft, const struct nmt_change *change,
                         struct nmt_space_record *space)
{
    struct nmt_context *context = draft->context;
    /* If publishing began under the draft, the copy of the tables may have missed its nodes. */
    if (NMT_UNLIKELY(atomic_load(&nmt_mirror_distance) != context->mirror_distance))
        nmt_tree_mirror(atomic_load(&space->root));
    nmt_mirror_shared(&space->root);
    if (NMT_UNLIKELY(change->kind == NMT_CHANGE_STASH) && nmt_transients_exist())
        hold_for_stash(draft, *change->stash);
    nmt_deltas_apply(&draft->deltas);
    nmt_context_keep_draft(context);
    nmt_edit_retire(&draft->edits[0]);
    if (change->kind == NMT_CHANGE_MOVE)
        nmt_edit_retire(&draft->edits[1]);
}

/* In a read section. Returns false if it must be tried again. */
NMT_INLINE bool draft_and_swap(struct nmt_draft *draft, const struct nmt_change *change,
                               struct nmt_space_record *space, nmt_status *status)
{
    nmt_node_ref root = atomic_load(&space->root);
    nmt_context_start_draft(draft->context);
    draft->has_effect = false;
    draft->anomalies = NMT_NO_ANOMALY;
    nmt_node_ref new_root = NMT_LIKELY(change->kind == NMT_CHANGE_APPLY)
                                ? draft_apply(draft, change, root, NULL)
                                : draft_compound(draft, change, root);
    *status = NMT_OK;
    if (!draft->has_effect)
        return true;
    if (NMT_UNLIKELY(new_root == 0 || draft->deltas.is_incomplete)) {
        *status = NMT_ENOMEM;
    } else if (nmt_hard_budgets_exist() && !change->is_forced &&
               !nmt_deltas_ask_budgets(&draft->deltas)) {
        *status = atomic_load(&space->root) == root ? NMT_EBUDGET : NMT_OK; /* else try again */
    } else if (NMT_LIKELY(atomic_compare_exchange_strong(&space->root, &root, new_root))) {
        complete(draft, change, space);
        return true;
    }
    nmt_deltas_discard(&draft->deltas);
    return draft->deltas.is_incomplete ? !nmt_deltas_make_room(&draft->deltas) : *status != NMT_OK;
}

/* A program that records its own mappings may also run under the shim. It then reserves what the
 * shim has just reserved, and from then on whichever of the two releases second finds a hole. */
static NMT_COLD void note_anomalies(const struct nmt_change *change, enum nmt_anomaly anomalies)
{
    static atomic_bool is_recorded_twice;
    if ((anomalies & NMT_ANOMALY_ON_SHIM_REGIONS) && !(change->rule.set & NMT_STATE_FROM_SHIM)) {
        nmt_store(&is_recorded_twice, true);
        anomalies &= ~NMT_ANOMALY_ON_SHIM_REGIONS;
    }
    if (change->space == NMT_PROCESS_SPACE && nmt_load(&is_recorded_twice))
        anomalies &= ~NMT_ANOMALY_ON_HOLES;
    if (anomalies != NMT_NO_ANOMALY)
        nmt_note_loss(NMT_LOSS_REGION_ANOMALIES);
}

/* Each try has its own read section, so a change that keeps losing holds back no garbage. */
NMT_INLINE nmt_status contend(struct nmt_draft *draft, const struct nmt_change *change,
                              struct nmt_space_record *space)
{
    struct nmt_contender self = {0};
    nmt_status status;
    draft->space = change->space;
    for (;;) {
        nmt_backoff_before_try(space, &self);
        nmt_context_enter(draft->context);
        bool is_done = draft_and_swap(draft, change, space, &status);
        nmt_context_leave(draft->context);
        if (NMT_LIKELY(is_done))
            break;
        nmt_backoff_after_loss(space, &self, draft->context->taken_count);
    }
    nmt_backoff_end(space, self.asked_until_ns);
    if (NMT_UNLIKELY(draft->anomalies != NMT_NO_ANOMALY) && status == NMT_OK)
        note_anomalies(change, draft->anomalies);
    return status;
}

static NMT_COLD bool add_draft(struct nmt_context *context)
{
    struct nmt_draft *draft = nmt_own_memory(sizeof *draft);
    if (draft == NULL)
        return false;
    draft->context = context;
    nmt_deltas_init(&draft->deltas);
    context->draft = draft;
    return true;
}

NMT_INLINE nmt_status try_change(void **hint, const struct nmt_change *change)
{
    struct nmt_space_record *space;
    nmt_status status = nmt_space_open(change->space, &space);
    if (NMT_UNLIKELY(status != NMT_OK))
        return status;
    struct nmt_context *context = nmt_context_claim(hint);
    if (NMT_UNLIKELY(context == NULL))
        return NMT_ENOMEM;

    status = NMT_ENOMEM;
    if (NMT_LIKELY(context->draft != NULL) || add_draft(context)) {
        status = contend(context->draft, change, space);
        nmt_context_tidy(context);
    }
    nmt_context_release(context);
    return status;
}

/* Where a change may leave something committed that counts. */
NMT_INLINE void occupy(const struct nmt_change *change)
{
    const bool lays_down = change->kind == NMT_CHANGE_RESTORE || change->kind == NMT_CHANGE_MOVE;
    const uint64_t start = lays_down ? change->to : change->start;
    const uint64_t bytes = change->end - change->start + change->extra_bytes;
    if (change->space == NMT_PROCESS_SPACE &&
        (lays_down || (nmt_state_is_committed(change->rule.set) &&
                       nmt_state_use(change->rule.set) != NMT_REGION_ALLOCATOR)) &&
        !nmt_is_open_to_anyone(start, bytes))
        nmt_occupy(start, bytes, NMT_ANY_OCCUPANT);
}

nmt_status nmt_regions_change(void **hint, const struct nmt_change *change)
{
    occupy(change);
    for (bool has_swept = false;; has_swept = true) {
        nmt_status status = try_change(hint, change);
        if (NMT_LIKELY(status == NMT_OK || status == NMT_EBUDGET))
            return status;
        if (status != NMT_ENOMEM || has_swept) {
            nmt_note_loss(status == NMT_ENOMEM ? NMT_LOSS_REGION_FAILURES : NMT_LOSS_BAD_CALLS);
            return status;
        }
        nmt_contexts_sweep();
    }
}

nmt_status nmt_regions_drop_change(void)
{
    nmt_status status = nmt_tracking_status();
    if (status == NMT_OK)
        nmt_note_loss(NMT_LOSS_REGION_FAILURES);
    return status == NMT_EOFF ? NMT_OK : NMT_ENOMEM;
}

NMT_INLINE void set_category(struct nmt_shard *shard, struct nmt_change *change,
                             nmt_category category)
{
    uint32_t number = category;
    if (NMT_UNLIKELY(category >= NMT_MAX_CATEGORIES)) {
        const struct nmt_category_record *record = nmt_shard_hold(shard, category);
        number = record == NULL                       ? NMT_ALL
                 : change->space == NMT_PROCESS_SPACE ? record->number
                                                      : record->named;
    }
    struct nmt_region_rule *rule = &change->rule;
    if (rule->fill != NMT_STATE_FREE)
        rule->fill = nmt_state_with_category(rule->fill, number);
    if ((rule->keep & NMT_STATE_CATEGORY) == 0 && (rule->keep | rule->set) != 0)
        rule->set = nmt_state_with_category(rule->set, number);
}

nmt_status nmt_regions_submit(struct nmt_shard *shard, struct nmt_change *change,
                              nmt_category category)
{
    for (unsigned tries = 0;; shard = nmt_shard_enter()) {
        if (NMT_UNLIKELY(shard == NULL))
            return nmt_regions_drop_change();
        if (category != NMT_ALL)
            set_category(shard, change, category);
        const nmt_status status = nmt_regions_change(&shard->regions, change);
        nmt_shard_leave(shard);
        if (NMT_LIKELY(status != NMT_EBUDGET) || !nmt_budgets_reclaim(&tries)) {
            nmt_budgets_call_back();
            return status;
        }
    }
}

void nmt_regions_drop_stash(void **hint, nmt_node_ref stash, bool keeps_budgets)
{
    struct nmt_context *context = stash != 0 ? nmt_context_claim(hint) : NULL;
    if (context == NULL)
        return;
    if ((keeps_budgets || nmt_transients_exist()) && (context->draft != NULL || add_draft(context)))
        let_stash_go(context->draft, stash, keeps_budgets);
    nmt_tree_retire(context, stash);
    nmt_context_tidy(context);
    nmt_context_release(context);
}
