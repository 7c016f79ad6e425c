#include "report/tree/merge.h"

#include "base/compiler.h"
#include "report/sizes.h"

#include <string.h>

enum { MOST_NOTES = 24 };

/* What holds for a tree if it does for any member. */
#define JOINT_FLAGS                                                                                \
    (NMT_LEDGER_PRELOADED | NMT_LEDGER_STACKLESS | NMT_LEDGER_TRUNCATED | NMT_LEDGER_CAPPED |      \
     NMT_LEDGER_SAMPLED)

enum peak { HEAP, COMMITTED, ARENAS, PEAKS };

struct nmt_member_note {
    const char *text;
    nmt_process_id first;
    uint32_t count;
};

bool nmt_merge_begin(struct nmt_merge *merge, bool has_detail, bool wants_sizes)
{
    *merge = (struct nmt_merge){.tree = nmt_snapshot_new()};
    if (merge->tree == NULL)
        return false;
    merge->tree->has_detail = has_detail;
    merge->tree->has_sizes = merge->heap.counts_sizes = has_detail && wants_sizes;
    merge->tree->has_touched_bytes = merge->tree->has_temporary = true;
    return true;
}

void nmt_merge_note(struct nmt_merge *merge, nmt_process_id id, const char *text)
{
    NMT_EACH (note, merge->notes) {
        if (strcmp(note->text, text) == 0) {
            note->count++;
            return;
        }
    }
    if (merge->notes.count < MOST_NOTES)
        merge->tree->out_of_memory |= !nmt_array_push(
            &merge->notes, (struct nmt_member_note){nmt_snapshot_text(merge->tree, text), id, 1});
}

static void add_notes(struct nmt_merge *merge, const struct nmt_snapshot *member, bool is_first)
{
    const struct nmt_process *process = &member->process;
    NMT_EACH (warning, member->warnings)
        nmt_merge_note(merge, process->id, *warning);
    if (process->level == NMT_LEVEL_OFF)
        nmt_merge_note(merge, process->id, "Tracking is off, so the figures no longer change.");
    if (process->flags & NMT_LEDGER_HEAP_HIDDEN)
        nmt_merge_note(merge, process->id, "The heap is not visible; its own report says why.");
    if (process->flags & NMT_LEDGER_ATTACHED)
        nmt_merge_note(merge, process->id, "Memory from before nmt attached is not counted.");
    if ((process->flags & (NMT_LEDGER_FORKED | NMT_LEDGER_COUNTS_INHERITED)) == NMT_LEDGER_FORKED &&
        !is_first)
        nmt_merge_note(merge, process->id,
                       "What was inherited at the fork counts again, since it cannot be told "
                       "apart: the parent had no ledger, or the recording is of an earlier nmt.");
}

static bool has_stacks(nmt_level level)
{
    return level == NMT_LEVEL_DETAIL || level == NMT_LEVEL_SAMPLED;
}

static void add_facts(struct nmt_snapshot *tree, const struct nmt_snapshot *member)
{
    struct nmt_process *joint = &tree->process;
    const struct nmt_process *process = &member->process;
    if (tree->members.count == 0) {
        nmt_copy_process(tree, process);
        joint->flags = 0;
        joint->level = NMT_LEVEL_SUMMARY;
    }
    if (has_stacks(process->level) && joint->level != NMT_LEVEL_SAMPLED)
        joint->level = process->level;
    joint->flags |= process->flags & JOINT_FLAGS;
    joint->flags |= has_stacks(process->level) ? 0 : NMT_LEDGER_STACKLESS;
    joint->depth = NMT_MAX(joint->depth, process->depth);
    joint->sample_bytes = NMT_MAX(joint->sample_bytes, process->sample_bytes);
    tree->taken_unix_ns = NMT_MAX(tree->taken_unix_ns, member->taken_unix_ns);
    tree->is_partial |= process->level == NMT_LEVEL_OFF || process->flags & NMT_LEDGER_HEAP_HIDDEN;
    tree->has_touched_bytes &= member->has_touched_bytes;
    tree->has_lost |= member->has_lost; /* one that was not scanned has a note on that */
    tree->has_temporary &= member->has_temporary;
}

static int64_t *peak_of(struct nmt_category_row *category, enum peak peak)
{
    return peak == HEAP        ? &category->peak_bytes
           : peak == COMMITTED ? &category->peak_committed_bytes
                               : &category->arena_peak_bytes;
}

static void add_peaks(struct nmt_merge *merge, const struct nmt_addend *addend)
{
    for (size_t row = 0; row < addend->from->categories.count; row++)
        for (enum peak peak = 0; peak < PEAKS; peak++)
            merge->tree->out_of_memory |=
                !nmt_peaks_add(&merge->peaks, addend->from, addend->categories[row] * PEAKS + peak,
                               *peak_of(&addend->from->categories.at[row], peak));
}

static void leave_out_of_peak(struct nmt_snapshot *member)
{
    NMT_EACH (category, member->categories)
        category->values[NMT_METRIC_AT_PEAK] = 0;
    NMT_EACH (site, member->sites) {
        site->values[NMT_METRIC_AT_PEAK] = 0;
        site->variances[NMT_METRIC_AT_PEAK] = 0;
    }
}

/* held is the member's root category as it was read. */
static void add_row(struct nmt_snapshot *tree, const struct nmt_snapshot *member,
                    const struct nmt_category_row *held)
{
    const struct nmt_process *process = &member->process;
    const struct nmt_category_row *all = &member->categories.at[NMT_ALL];
    const int64_t live = all->values[NMT_METRIC_LIVE_BYTES];
    const int64_t committed = all->values[NMT_METRIC_COMMITTED];
    nmt_snapshot_push(tree, members,
                      (struct nmt_member){
                          .id = process->id,
                          .parent_pid = process->parent_pid,
                          .start_ticks = process->start_ticks,
                          .state = process->state,
                          .title = nmt_snapshot_text(tree, nmt_process_title(process)),
                          .live_bytes = live,
                          .peak_bytes = all->peak_bytes,
                          .total_bytes = all->values[NMT_METRIC_TOTAL_BYTES],
                          .committed_bytes = committed,
                          .inherited_bytes = held->values[NMT_METRIC_LIVE_BYTES] - live,
                          .shared_bytes = held->values[NMT_METRIC_COMMITTED] - committed,
                      });
}

void nmt_merge_add(struct nmt_merge *merge, struct nmt_snapshot *member)
{
    struct nmt_snapshot *tree = merge->tree;
    const struct nmt_process *process = &member->process;
    const bool is_first = tree->members.count == 0 || process->family != merge->family;
    if (is_first) {
        merge->family = process->family;
        merge->heap.family++;
        nmt_counted_regions_begin_family(&merge->regions);
    }
    /* What a child still had when it ended is no leak of its own. */
    const bool counts_inherited = is_first || process->state == NMT_PROCESS_RUNNING;
    const struct nmt_category_row held = member->categories.at[NMT_ALL];
    member->own_bytes -= is_first ? 0 : NMT_MIN(member->inherited_own_bytes, member->own_bytes);
    add_facts(tree, member);
    add_notes(merge, member, is_first);
    if (merge->peak_unix_ns != 0 && (process->started_unix_ns > merge->peak_unix_ns ||
                                     nmt_end_unix_ns(member) < merge->peak_unix_ns))
        leave_out_of_peak(member);
    struct nmt_addend addend = {member, tree, 1, .thread_index = &merge->thread_index};
    if (nmt_addend_open(&addend)) {
        nmt_count_regions_once(&merge->regions, member, counts_inherited);
        nmt_count_heap_once(&merge->heap, member, &addend, counts_inherited);
        nmt_addend_add_totals(&addend);
        add_peaks(merge, &addend);
        add_row(tree, member, &held);
    }
    nmt_addend_close(&addend);
    tree->out_of_memory |= member->out_of_memory;
}

static void set_peak(void *context, struct nmt_joint_peak peak)
{
    struct nmt_snapshot *tree = context;
    *peak_of(&tree->categories.at[peak.figure / PEAKS], peak.figure % PEAKS) = peak.bytes;
}

/* Those members that have a metric have added it. */
static void clear_missing_metrics(struct nmt_snapshot *tree)
{
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        if (nmt_snapshot_has_metric(tree, metric) ||
            (tree->categories.at[NMT_ALL].values[metric] == 0 &&
             tree->site_magnitudes[metric] == 0))
            continue;
        NMT_EACH (category, tree->categories)
            category->values[metric] = 0;
        NMT_EACH (site, tree->sites)
            site->values[metric] = 0;
    }
}

struct nmt_snapshot *nmt_merge_end(struct nmt_merge *merge)
{
    struct nmt_snapshot *tree = merge->tree;
    nmt_peaks_visit(&merge->peaks, set_peak, tree);
    if (tree->spaces.count > 0)
        tree->spaces.at[0].peak_committed_bytes = tree->categories.at[NMT_ALL].peak_committed_bytes;
    clear_missing_metrics(tree);
    nmt_sizes_merge(&tree->sizes);
    nmt_sizes_compact(tree);
    NMT_EACH (note, merge->notes) {
        if (note->count == 1)
            nmt_snapshot_warn(tree, "Process %s: %s", nmt_id_text(note->first).text, note->text);
        else
            nmt_snapshot_warn(tree, "Process %s and %u more: %s", nmt_id_text(note->first).text,
                              note->count - 1, note->text);
    }
    nmt_counted_heap_free(&merge->heap);
    nmt_counted_regions_free(&merge->regions);
    free(merge->peaks.at);
    free(merge->thread_index.slots);
    free(merge->notes.at);
    return tree;
}

void nmt_tree_set_root(struct nmt_snapshot *tree, const struct nmt_process *root)
{
    const struct nmt_process joint = tree->process;
    nmt_copy_process(tree, root);
    tree->process.flags = joint.flags;
    tree->process.level = joint.level;
    tree->process.depth = joint.depth;
    tree->process.sample_bytes = joint.sample_bytes;
    if (*root->allocator == '\0')
        tree->process.allocator = joint.allocator;
}
