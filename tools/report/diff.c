#include "report/diff.h"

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
    struct nmt_row_index function_index, thread_index;
};

static struct function *find_function(struct comparison *comparison, const char *name)
{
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

static void add_values(const struct nmt_snapshot *to, int64_t sums[NMT_METRICS],
                       const int64_t values[NMT_METRICS], int sign)
{
    for (int metric = 0; metric < NMT_METRICS; metric++)
        sums[metric] += nmt_snapshot_has_metric(to, metric) ? sign * values[metric] : 0;
}

/* One input's share of the diff: sign is 1 for the later, and -1 for the earlier. */
struct side {
    struct comparison *comparison;
    const struct nmt_snapshot *from;
    struct nmt_snapshot *to;
    int sign;
    uint32_t *categories; /* the diff's index for each of from's */
    struct nmt_stack_copier copier;
};

static void add_totals(const struct side *side)
{
    const struct nmt_snapshot *from = side->from;
    struct nmt_snapshot *to = side->to;
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        to->losses[loss] += side->sign * from->losses[loss];
    to->own_bytes += side->sign * from->own_bytes;
    to->ledger_bytes += side->sign * from->ledger_bytes;
    to->allocator_reserved_bytes += side->sign * from->allocator_reserved_bytes;
    to->allocator_committed_bytes += side->sign * from->allocator_committed_bytes;
    to->stack_threads += side->sign * from->stack_threads;
    to->stack_reserved_bytes += side->sign * from->stack_reserved_bytes;
    to->stack_touched_bytes += side->sign * from->stack_touched_bytes;
    NMT_EACH (warning, from->warnings)
        nmt_snapshot_warn(to, "%s", *warning);
}

static void add_categories(const struct side *side)
{
    struct nmt_snapshot *to = side->to;
    for (size_t i = 0; i < side->from->categories.count; i++) {
        const struct nmt_category_row *category = &side->from->categories.at[i];
        uint32_t row =
            nmt_snapshot_category(to, category->path, side->categories[category->parent]);
        side->categories[i] = row;
        if (row == to->categories_before.count)
            nmt_snapshot_push(to, categories_before, (struct nmt_before){0});
        if (to->out_of_memory)
            return;
        struct nmt_category_row *sum = &to->categories.at[row];
        add_values(to, sum->values, category->values, side->sign);
        add_values(to, to->categories_before.at[row].values, category->values, side->sign < 0);
        sum->peak_bytes += side->sign * category->peak_bytes;
        sum->peak_committed_bytes += side->sign * category->peak_committed_bytes;
        sum->arenas += side->sign * category->arenas;
        sum->arena_bytes += side->sign * category->arena_bytes;
        sum->arena_peak_bytes += side->sign * category->arena_peak_bytes;
    }
}

static void add_spaces(const struct side *side)
{
    struct nmt_snapshot *to = side->to;
    NMT_EACH (space, side->from->spaces) {
        const char *name = nmt_snapshot_text(to, space->name);
        size_t row = 0;
        while (row < to->spaces.count && to->spaces.at[row].name != name)
            row++;
        if (row == to->spaces.count)
            nmt_snapshot_push(to, spaces, (struct nmt_space_row){.name = name});
        if (to->out_of_memory)
            return;
        to->spaces.at[row].reserved_bytes += side->sign * space->reserved_bytes;
        to->spaces.at[row].committed_bytes += side->sign * space->committed_bytes;
        to->spaces.at[row].peak_committed_bytes += side->sign * space->peak_committed_bytes;
    }
}

/* Threads match by name alone: ids differ between runs, and go when a thread ends. */
static struct nmt_thread_row *find_thread(const struct side *side,
                                          const struct nmt_thread_row *thread)
{
    struct nmt_snapshot *to = side->to;
    struct nmt_row_index *index = &side->comparison->thread_index;
    const char *name = nmt_snapshot_text(to, thread->name);
    uint64_t hash = nmt_hash_text(name);
    NMT_EACH_MATCH (row, index, hash) {
        if (to->threads.at[row].name == name)
            return &to->threads.at[row];
    }
    nmt_snapshot_push(to, threads,
                      (struct nmt_thread_row){
                          .name = name, .tid = thread->tid, .exited_count = thread->exited_count});
    to->out_of_memory = to->out_of_memory || !nmt_row_index_add(index, hash, to->threads.count - 1);
    return to->out_of_memory ? NULL : &to->threads.at[to->threads.count - 1];
}

static void add_threads(const struct side *side)
{
    NMT_EACH (thread, side->from->threads) {
        struct nmt_thread_row *sum = find_thread(side, thread);
        if (sum == NULL)
            return;
        sum->allocated_bytes += side->sign * thread->allocated_bytes;
        sum->allocated_blocks += side->sign * thread->allocated_blocks;
        sum->freed_bytes += side->sign * thread->freed_bytes;
        sum->freed_blocks += side->sign * thread->freed_blocks;
    }
}

static void add_sites(struct side *side)
{
    struct nmt_snapshot *to = side->to;
    NMT_EACH (site, side->from->sites) {
        struct nmt_site change = {.category = side->categories[site->category],
                                  .stack = nmt_copy_stack(&side->copier, site->stack),
                                  .end = site->end,
                                  .peak_committed_bytes = side->sign * site->peak_committed_bytes};
        add_values(to, change.values, site->values, side->sign);
        /* An upper bound, since the samples that both sides share cancel out. */
        nmt_add_variances(change.variances, site->variances);
        uint32_t row = nmt_snapshot_add_site(to, &change);
        if (row == to->sites_before.count)
            nmt_snapshot_push(to, sites_before, (struct nmt_before){0});
        if (to->out_of_memory)
            return;
        add_values(to, to->sites_before.at[row].values, site->values, side->sign < 0);
    }
}

static void add_thread_stacks(struct side *side)
{
    NMT_EACH (stacks, side->from->thread_stacks) {
        struct nmt_thread_stacks change = {
            side->categories[stacks->category], nmt_copy_stack(&side->copier, stacks->stack),
            side->sign * stacks->threads, side->sign * stacks->reserved_bytes,
            side->sign * stacks->touched_bytes};
        nmt_snapshot_add_thread_stacks(side->to, &change);
    }
}

static void add_side(struct comparison *comparison, const struct nmt_snapshot *from, int sign)
{
    struct nmt_snapshot *to = comparison->diff;
    struct side side = {comparison,
                        from,
                        to,
                        sign,
                        calloc(from->categories.count, sizeof(uint32_t)),
                        {.from = from, .to = to, .adapt = match_by_symbol, .context = comparison}};
    to->out_of_memory |= side.categories == NULL;
    if (side.categories == NULL)
        return;
    add_totals(&side);
    add_categories(&side);
    add_spaces(&side);
    add_threads(&side);
    if (to->has_detail) {
        add_sites(&side);
        add_thread_stacks(&side);
    }
    nmt_stack_copier_free(&side.copier);
    free(side.categories);
}

static void describe(const struct comparison *comparison)
{
    struct nmt_snapshot *diff = comparison->diff;
    const struct nmt_snapshot *before = comparison->before, *after = comparison->after;
    diff->process = after->process;
    diff->process.executable = nmt_snapshot_text(diff, after->process.executable);
    diff->process.command = nmt_snapshot_text(diff, after->process.command);
    diff->process.allocator = nmt_snapshot_text(diff, after->process.allocator);
    diff->process.sample_bytes = after->process.sample_bytes ?: before->process.sample_bytes;
    diff->process.flags |= before->process.flags & NMT_LEDGER_SAMPLED;
    diff->taken_unix_ns = after->taken_unix_ns;
    diff->baseline_unix_ns = before->taken_unix_ns;
    diff->is_diff = true;
    diff->has_detail = before->has_detail && after->has_detail;
    diff->has_touched_bytes = before->has_touched_bytes && after->has_touched_bytes;
    diff->has_lost = before->has_lost && after->has_lost;
    diff->has_temporary = before->has_temporary && after->has_temporary;
    bool keeps_stacks =
        (before->process.level == NMT_LEVEL_SUMMARY) == (after->process.level == NMT_LEVEL_SUMMARY);
    if (diff->has_detail && (!keeps_stacks || before->process.depth != after->process.depth))
        nmt_snapshot_warn(
            diff, "The two snapshots differ in level or depth, so equal stacks may not match.");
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
    if (!diff->out_of_memory)
        return diff;
    nmt_snapshot_destroy(diff);
    return NULL;
}
