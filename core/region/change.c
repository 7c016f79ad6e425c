#include "region/change.h"

#include "backend/backend.h"
#include "backend/budget.h"
#include "region/courtesy.h"
#include "region/edit.h"
#include "region/space.h"
#include "region/tally.h"

/* A worker's room for one change. Hooks have too little stack for it. */
struct nmt_workbench {
    struct nmt_worker *worker;
    nmt_space space;
    bool has_effect;
    enum nmt_surprise surprises;
    struct nmt_deltas deltas;
    struct nmt_edit edits[2]; /* the second builds a cutting, or the end of a move */
    struct nmt_tree_cursor source;
};

NMT_INLINE void count(struct nmt_workbench *bench, nmt_region_state before, nmt_region_state after,
                      uint64_t bytes)
{
    uint64_t uncommitted = nmt_state_is_committed(before) ? bytes : 0;
    uint64_t committed = nmt_state_is_committed(after) ? bytes : 0;
    bench->has_effect = true;
    if (((before ^ after) & NMT_STATE_OWNER) == 0) {
        nmt_deltas_add(&bench->deltas, nmt_tally_key(bench->space, after), 0,
                       committed - uncommitted);
        return;
    }
    if (before != NMT_STATE_FREE)
        nmt_deltas_add(&bench->deltas, nmt_tally_key(bench->space, before), -bytes, -uncommitted);
    if (after != NMT_STATE_FREE)
        nmt_deltas_add(&bench->deltas, nmt_tally_key(bench->space, after), bytes, committed);
}

NMT_INLINE enum nmt_surprise surprise_of(nmt_region_state state)
{
    if (state == NMT_STATE_FREE)
        return NMT_SURPRISED_BY_HOLES;
    return state & NMT_STATE_FROM_SHIM ? NMT_SURPRISED_BY_SHIM_REGIONS
                                       : NMT_SURPRISED_BY_API_REGIONS;
}

/* Applies the rule from the edit's position to end. copy, unless NULL, gets the old pieces. */
NMT_INLINE void apply_rule(struct nmt_workbench *bench, struct nmt_edit *edit, uint64_t end,
                           const struct nmt_region_rule *rule, struct nmt_edit *copy)
{
    for (struct nmt_piece old; nmt_edit_read(edit, end, &old);) {
        bool is_free = old.state == NMT_STATE_FREE;
        nmt_region_state state = is_free ? rule->fill : (old.state & rule->keep) | rule->set;
        bench->surprises |= rule->surprise & surprise_of(old.state);
        if (state != old.state)
            count(bench, old.state, state, old.end - old.start);
        nmt_edit_write(edit, old.start, state);
        if (copy != NULL)
            nmt_edit_write(copy, old.start, old.state);
    }
}

/* Each draft_ function returns the new root, or 0 if there is no memory. */
NMT_INLINE nmt_node_ref draft_apply(struct nmt_workbench *bench, const struct nmt_change *change,
                                    nmt_node_ref root, struct nmt_edit *copy)
{
    struct nmt_edit *edit = &bench->edits[0];
    nmt_edit_begin(edit, bench->worker, root, change->start);
    apply_rule(bench, edit, change->end, &change->rule, copy);
    return nmt_edit_finish(edit);
}

static nmt_node_ref draft_cut(struct nmt_workbench *bench, const struct nmt_change *change,
                              nmt_node_ref root)
{
    struct nmt_edit *copy = &bench->edits[1];
    struct nmt_piece all_free;
    nmt_edit_begin(copy, bench->worker, 0, change->start);
    nmt_edit_read(copy, change->end, &all_free);
    root = draft_apply(bench, change, root, copy);
    *change->cutting = nmt_edit_finish(copy);
    bench->has_effect = true; /* the cutting's nodes must be kept */
    return *change->cutting != 0 ? root : 0;
}

static nmt_node_ref draft_paste(struct nmt_workbench *bench, const struct nmt_change *change,
                                nmt_node_ref root, nmt_node_ref source, enum nmt_surprise surprise)
{
    struct nmt_edit *edit = &bench->edits[change->kind == NMT_CHANGE_MOVE];
    nmt_edit_begin(edit, bench->worker, root, change->to);
    nmt_tree_seek(&bench->source, source, change->start + 1);
    for (bool is_last = false; !is_last; nmt_tree_advance(&bench->source, 0)) {
        nmt_region_state state = nmt_tree_boundary(&bench->source)->value;
        uint64_t end = nmt_tree_next_key(&bench->source);
        is_last = end >= change->end;
        uint64_t done_bytes = (is_last ? change->end + change->extra_bytes : end) - change->start;
        struct nmt_region_rule rule =
            state != NMT_STATE_FREE ? nmt_overwrite_rule(state, surprise) : NMT_KEEP_RULE;
        apply_rule(bench, edit, change->to + done_bytes, &rule, NULL);
    }
    return nmt_edit_finish(edit);
}

static NMT_NOINLINE nmt_node_ref draft_compound(struct nmt_workbench *bench,
                                                const struct nmt_change *change, nmt_node_ref root)
{
    if (change->kind == NMT_CHANGE_CUT)
        return draft_cut(bench, change, root);
    if (change->kind == NMT_CHANGE_PASTE)
        return draft_paste(bench, change, root, *change->cutting, change->rule.surprise);
    nmt_node_ref lifted = draft_apply(bench, change, root, NULL);
    return lifted != 0 ? draft_paste(bench, change, lifted, root, NMT_SURPRISED_BY_REGIONS) : 0;
}

/* Runs in the read section: the root that a stopped thread leaves in the file may be stale, but
 * by W1 it stays whole. And a fork child knows from the section that tallies may lag. */
NMT_INLINE void complete(struct nmt_workbench *bench, const struct nmt_change *change,
                         struct nmt_space_record *space)
{
    struct nmt_worker *worker = bench->worker;
    /* If publishing began under the draft, the copy of the tables may have missed its nodes. */
    if (NMT_UNLIKELY(atomic_load(&nmt_mirror_distance) != worker->mirror_distance))
        nmt_tree_mirror(atomic_load(&space->root));
    nmt_publish_shared(&space->root);
    nmt_deltas_apply(&bench->deltas);
    nmt_worker_keep_draft(worker);
    nmt_edit_retire(&bench->edits[0]);
    if (change->kind == NMT_CHANGE_MOVE)
        nmt_edit_retire(&bench->edits[1]);
}

/* In a read section. Returns false if it must be tried again. */
NMT_INLINE bool draft_and_publish(struct nmt_workbench *bench, const struct nmt_change *change,
                                  struct nmt_space_record *space, nmt_status *status)
{
    nmt_node_ref root = atomic_load(&space->root);
    nmt_worker_start_draft(bench->worker);
    bench->has_effect = false;
    bench->surprises = NMT_EXPECT_ANYTHING;
    nmt_node_ref draft = NMT_LIKELY(change->kind == NMT_CHANGE_APPLY)
                             ? draft_apply(bench, change, root, NULL)
                             : draft_compound(bench, change, root);
    *status = NMT_OK;
    if (!bench->has_effect)
        return true;
    if (NMT_UNLIKELY(draft == 0 || bench->deltas.is_incomplete)) {
        *status = NMT_ENOMEM;
    } else if (NMT_UNLIKELY(nmt_budgets_exist()) &&
               !nmt_deltas_ask_budgets(&bench->deltas, change->is_forced)) {
        *status = NMT_EBUDGET;
    } else if (NMT_LIKELY(atomic_compare_exchange_strong(&space->root, &root, draft))) {
        complete(bench, change, space);
        return true;
    }
    nmt_deltas_discard(&bench->deltas);
    return bench->deltas.is_incomplete ? !nmt_deltas_make_room(&bench->deltas) : *status != NMT_OK;
}

/* A program that records its own mappings may also run under the shim. It then reserves what the
 * shim has just reserved, and from then on whichever of the two releases second finds a hole. */
static NMT_COLD void note_surprises(const struct nmt_change *change, enum nmt_surprise surprises)
{
    static atomic_bool is_recorded_twice;
    if ((surprises & NMT_SURPRISED_BY_SHIM_REGIONS) && !(change->rule.set & NMT_STATE_FROM_SHIM)) {
        nmt_store(&is_recorded_twice, true);
        surprises &= ~NMT_SURPRISED_BY_SHIM_REGIONS;
    }
    if (change->space == NMT_PROCESS_SPACE && nmt_load(&is_recorded_twice))
        surprises &= ~NMT_SURPRISED_BY_HOLES;
    if (surprises != NMT_EXPECT_ANYTHING)
        nmt_note_loss(NMT_LOSS_REGION_ANOMALIES);
}

/* Each try has its own read section, so a change that keeps losing holds back no garbage. */
NMT_INLINE nmt_status contend(struct nmt_workbench *bench, const struct nmt_change *change,
                              struct nmt_space_record *space)
{
    struct nmt_contender self = {0};
    nmt_status status;
    bench->space = change->space;
    for (;;) {
        nmt_courtesy_before_try(space, &self);
        nmt_worker_enter(bench->worker);
        bool is_done = draft_and_publish(bench, change, space, &status);
        nmt_worker_leave(bench->worker);
        if (NMT_LIKELY(is_done))
            break;
        nmt_courtesy_after_loss(space, &self, bench->worker->taken_count);
    }
    nmt_courtesy_end(space, self.asked_until_ns);
    if (NMT_UNLIKELY(bench->surprises != NMT_EXPECT_ANYTHING) && status == NMT_OK)
        note_surprises(change, bench->surprises);
    return status;
}

static NMT_COLD bool add_workbench(struct nmt_worker *worker)
{
    struct nmt_workbench *bench = nmt_own_memory(sizeof *bench);
    if (bench == NULL)
        return false;
    bench->worker = worker;
    nmt_deltas_init(&bench->deltas);
    worker->workbench = bench;
    return true;
}

NMT_INLINE nmt_status try_change(void **hint, const struct nmt_change *change)
{
    struct nmt_space_record *space;
    nmt_status status = nmt_space_open(change->space, &space);
    if (NMT_UNLIKELY(status != NMT_OK))
        return status;
    struct nmt_worker *worker = nmt_worker_claim(hint);
    if (NMT_UNLIKELY(worker == NULL))
        return NMT_ENOMEM;

    status = NMT_ENOMEM;
    if (NMT_LIKELY(worker->workbench != NULL) || add_workbench(worker)) {
        status = contend(worker->workbench, change, space);
        nmt_worker_tidy(worker);
    }
    nmt_worker_release(worker);
    return status;
}

nmt_status nmt_regions_change(void **hint, const struct nmt_change *change)
{
    for (bool has_swept = false;; has_swept = true) {
        nmt_status status = try_change(hint, change);
        if (NMT_LIKELY(status == NMT_OK || status == NMT_EBUDGET))
            return status;
        if (status != NMT_ENOMEM || has_swept) {
            nmt_note_loss(status == NMT_ENOMEM ? NMT_LOSS_REGION_FAILURES : NMT_LOSS_BAD_CALLS);
            return status;
        }
        nmt_workers_sweep();
    }
}

nmt_status nmt_regions_drop_change(void)
{
    nmt_status status = nmt_tracking_status();
    if (status == NMT_OK)
        nmt_note_loss(NMT_LOSS_REGION_FAILURES);
    return status == NMT_EOFF ? NMT_OK : NMT_ENOMEM;
}

void nmt_regions_drop_cutting(void **hint, nmt_node_ref cutting)
{
    struct nmt_worker *worker = cutting != 0 ? nmt_worker_claim(hint) : NULL;
    if (worker == NULL)
        return;
    nmt_tree_retire(worker, cutting);
    nmt_worker_tidy(worker);
    nmt_worker_release(worker);
}
