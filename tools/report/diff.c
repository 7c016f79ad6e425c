#include "report/diff.h"

#include "report/sizes.h"
#include "report/sum.h"

#include <string.h>

/* All frames, in both inputs, that have one function name. */
struct function {
    struct nmt_frame frame; /* the first, preferring the later input */
    bool rebuilt;           /* its offsets and lines cannot be compared */
};

struct comparison {
    struct nmt_snapshot *diff;
    const struct nmt_snapshot *before, *after;
    bool same_process;
    NMT_ARRAY(struct function) functions;
    struct nmt_row_index function_index, thread_index, member_index;
};

static struct function *find_function(struct comparison *comparison, const char *name)
{
    if (comparison->functions.count == 0)
        return NULL;
    NMT_EACH_MATCH (row, &comparison->function_index, nmt_hash_text(name)) {
        if (strcmp(comparison->functions.at[row].frame.function, name) == 0)
            return &comparison->functions.at[row];
    }
    return NULL;
}

static bool has_build(const struct nmt_snapshot *snapshot, struct nmt_row_index *builds,
                      const struct nmt_frame *frame)
{
    NMT_EACH_MATCH (row, builds, nmt_hash_text(frame->build_id)) {
        const struct nmt_frame *known = &snapshot->frames.at[row];
        if (strcmp(known->build_id, frame->build_id) == 0 &&
            strcmp(known->module, frame->module) == 0)
            return true;
    }
    return false;
}

/* A function was rebuilt if the earlier input has it in a build that the later one lacks. */
static bool list_functions(struct comparison *comparison)
{
    const struct nmt_snapshot *after = comparison->after;
    struct nmt_row_index builds = {0};
    bool ok = true;
    for (size_t row = 0; row < after->frames.count && ok; row++) {
        const struct nmt_frame *frame = &after->frames.at[row];
        if (!has_build(after, &builds, frame))
            ok = nmt_row_index_add(&builds, nmt_hash_text(frame->build_id), row);
        if (ok && find_function(comparison, frame->function) == NULL)
            ok = nmt_array_push(&comparison->functions, (struct function){*frame, false}) &&
                 nmt_row_index_add(&comparison->function_index, nmt_hash_text(frame->function),
                                   comparison->functions.count - 1);
    }
    NMT_EACH (frame, comparison->before->frames) {
        struct function *function = find_function(comparison, frame->function);
        if (function != NULL)
            function->rebuilt |= !has_build(after, &builds, frame) ||
                                 (frame->build_id[0] == '\0' && !comparison->same_process);
    }
    free(builds.slots);
    return ok;
}

static void match_by_symbol(struct nmt_frame *frame, void *comparison)
{
    const struct function *function = find_function(comparison, frame->function);
    if (function == NULL || !function->rebuilt)
        return;
    *frame = function->frame;
    frame->offset = frame->line = 0;
    frame->inlined = false;
}

static void add_categories_before(const struct nmt_addend *side)
{
    struct nmt_snapshot *to = side->to;
    while (to->categories_before.count < to->categories.count && !to->out_of_memory)
        nmt_snapshot_push(to, categories_before, (struct nmt_before){0});
    for (size_t i = 0; i < side->from->categories.count && !to->out_of_memory; i++)
        nmt_add_values(to, to->categories_before.at[side->categories[i]].values,
                       side->from->categories.at[i].values, side->sign < 0);
}

static void add_sites(struct nmt_addend *side)
{
    struct nmt_snapshot *to = side->to;
    NMT_ARRAY(struct nmt_site_share) shares = {0};
    NMT_EACH (site, side->from->sites) {
        const uint32_t row = nmt_addend_site(side, site);
        if (row == to->sites_before.count)
            nmt_snapshot_push(to, sites_before, (struct nmt_before){0});
        if (to->out_of_memory)
            break;
        int64_t change[NMT_METRICS] = {0};
        nmt_add_values(to, change, site->values, side->sign);
        /* The variance is an upper bound, since the samples that both sides share cancel out. */
        nmt_snapshot_add_to_site(to, row, change, site->variances);
        to->sites.at[row].peak_committed_bytes += side->sign * site->peak_committed_bytes;
        nmt_add_values(to, to->sites_before.at[row].values, site->values, side->sign < 0);
        const struct nmt_site_share whole = {row, site->values[NMT_METRIC_LIVE_BYTES],
                                             site->values[NMT_METRIC_LIVE_BLOCKS]};
        to->out_of_memory |= to->has_sizes && !nmt_array_push(&shares, whole);
    }
    if (shares.count > 0)
        nmt_sizes_add(to, side->from, shares.at, side->sign);
    free(shares.at);
}

/* One that only the earlier side has is taken to have exited. */
static struct nmt_member *find_member(struct comparison *comparison,
                                      const struct nmt_member *member, int sign)
{
    struct nmt_snapshot *to = comparison->diff;
    const uint64_t hash = nmt_hash_word(member->id, member->start_ticks);
    NMT_EACH_MATCH (row, &comparison->member_index, hash) {
        if (to->members.at[row].id == member->id &&
            to->members.at[row].start_ticks == member->start_ticks)
            return &to->members.at[row];
    }
    nmt_snapshot_push(to, members,
                      (struct nmt_member){member->id, member->parent_pid, member->start_ticks,
                                          sign > 0 ? member->state : NMT_PROCESS_EXITED,
                                          .title = nmt_snapshot_text(to, member->title)});
    to->out_of_memory = to->out_of_memory ||
                        !nmt_row_index_add(&comparison->member_index, hash, to->members.count - 1);
    return to->out_of_memory ? NULL : &to->members.at[to->members.count - 1];
}

static void add_members(struct comparison *comparison, const struct nmt_snapshot *from, int sign)
{
    NMT_EACH (member, from->members) {
        struct nmt_member *sum = find_member(comparison, member, sign);
        if (sum == NULL)
            return;
        sum->live_bytes += sign * member->live_bytes;
        sum->peak_bytes += sign * member->peak_bytes;
        sum->total_bytes += sign * member->total_bytes;
        sum->committed_bytes += sign * member->committed_bytes;
        sum->inherited_bytes += sign * member->inherited_bytes;
        sum->shared_bytes += sign * member->shared_bytes;
    }
}

/* sign is 1 for the later input, and -1 for the earlier. */
static void add_side(struct comparison *comparison, const struct nmt_snapshot *from, int sign)
{
    struct nmt_snapshot *to = comparison->diff;
    struct nmt_addend side = {from, to, sign, &comparison->thread_index,
                              .copier = {.adapt = match_by_symbol, .context = comparison}};
    if (nmt_addend_open(&side)) {
        nmt_addend_add_totals(&side);
        add_categories_before(&side);
        add_members(comparison, from, sign);
        if (to->has_detail)
            add_sites(&side);
    }
    nmt_addend_close(&side);
    NMT_EACH (warning, from->warnings)
        nmt_snapshot_warn(to, "%s", *warning);
}

static void describe(const struct comparison *comparison)
{
    struct nmt_snapshot *diff = comparison->diff;
    const struct nmt_snapshot *before = comparison->before, *after = comparison->after;
    nmt_copy_process(diff, &after->process);
    diff->process.sample_bytes = after->process.sample_bytes ?: before->process.sample_bytes;
    diff->process.flags |= before->process.flags & NMT_LEDGER_SAMPLED;
    diff->taken_unix_ns = after->taken_unix_ns;
    diff->baseline_unix_ns = before->taken_unix_ns;
    diff->is_diff = true;
    diff->has_detail = before->has_detail && after->has_detail;
    diff->has_touched_bytes = before->has_touched_bytes && after->has_touched_bytes;
    diff->has_sizes = before->has_sizes && after->has_sizes;
    diff->has_lost = before->has_lost && after->has_lost;
    diff->has_temporary = before->has_temporary && after->has_temporary;
    bool keeps_stacks =
        (before->process.level == NMT_LEVEL_SUMMARY) == (after->process.level == NMT_LEVEL_SUMMARY);
    if (diff->has_detail && (!keeps_stacks || before->process.depth != after->process.depth))
        nmt_snapshot_warn(
            diff, "The two snapshots differ in level or depth, so equal stacks may not match.");
    if ((before->members.count > 0) != (after->members.count > 0))
        nmt_snapshot_warn(diff,
                          "Only one of the two snapshots is of a tree; --tree makes both so.");
}

struct nmt_snapshot *nmt_diff_snapshots(const struct nmt_snapshot *before,
                                        const struct nmt_snapshot *after)
{
    struct comparison comparison = {.diff = nmt_snapshot_new(),
                                    .before = before,
                                    .after = after,
                                    .same_process = before->process.pid == after->process.pid &&
                                                    before->process.started_unix_ns ==
                                                        after->process.started_unix_ns};
    struct nmt_snapshot *diff = comparison.diff;
    if (diff == NULL)
        return NULL;
    describe(&comparison);
    diff->out_of_memory |= !list_functions(&comparison);
    add_side(&comparison, after, 1);
    add_side(&comparison, before, -1);
    free(comparison.functions.at);
    free(comparison.function_index.slots);
    free(comparison.thread_index.slots);
    free(comparison.member_index.slots);
    if (!diff->out_of_memory)
        return diff;
    nmt_snapshot_destroy(diff);
    return NULL;
}
