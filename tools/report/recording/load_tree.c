/* Merges a recording's processes. A first pass finds the members and the moment of their peak. */
#include "report/progress.h"
#include "report/recording/loading.h"
#include "report/tree/kin.h"
#include "report/tree/merge.h"

struct candidate {
    int64_t id, started_unix_ns;
    uint64_t family;
    nmt_peak_steps peak; /* of its heap */
};

struct tree_loading {
    struct nmt_loading loading;
    int64_t root_id;
    bool takes_all;
    NMT_ARRAY(struct candidate) candidates;
    nmt_relatives members; /* each source is a candidate */
    struct nmt_snapshot *root;
};

static bool add_candidate(struct tree_loading *tree, const struct nmt_snapshot *head)
{
    const struct nmt_process *process = &head->process;
    struct candidate candidate = {tree->loading.id, process->started_unix_ns,
                                  .family = process->family};
    const struct nmt_relative relative = {
        {process->pid, process->pid_namespace, process->start_ticks},
        process->parent_namespace,
        process->parent_pid,
        tree->takes_all || candidate.id == tree->root_id,
        tree->candidates.count};
    return nmt_array_push(&tree->candidates, candidate) &&
           nmt_array_push(&tree->members, relative) &&
           nmt_peaks_add(&tree->candidates.at[relative.source].peak, head, 0,
                         nmt_own_peak_bytes(&head->categories.at[NMT_ALL]));
}

static int compare_members(const void *a, const void *b, void *candidates)
{
    const struct candidate *all = candidates, *one = &all[((const struct nmt_relative *)a)->source],
                           *other = &all[((const struct nmt_relative *)b)->source];
    return NMT_ORDER(one->family, other->family)
               ?: NMT_ORDER(one->started_unix_ns, other->started_unix_ns)
               ?: NMT_ORDER(one->id, other->id);
}

static bool list_members(struct tree_loading *tree)
{
    struct nmt_loading *loading = &tree->loading;
    sqlite3_stmt *select =
        nmt_loading_query(loading, "SELECT id FROM snapshot WHERE id != ?", loading->sum_id);
    bool ok = select != NULL;
    for (int status; ok && (status = sqlite3_step(select)) != SQLITE_DONE;) {
        loading->id = sqlite3_column_int64(select, 0);
        loading->snapshot = NULL;
        ok = nmt_loading_check(loading, status) && nmt_loading_head(loading) &&
             (add_candidate(tree, loading->snapshot) || nmt_loading_check(loading, SQLITE_NOMEM));
        if (loading->id == tree->root_id && tree->root == NULL)
            tree->root = loading->snapshot;
        else
            nmt_snapshot_destroy(loading->snapshot);
    }
    sqlite3_finalize(select);
    if (!ok || (tree->root == NULL && !nmt_loading_damaged(loading, "a row is missing")) ||
        (!nmt_keep_descendants(&tree->members) && !nmt_loading_check(loading, SQLITE_NOMEM)))
        return false;
    qsort_r(tree->members.at, tree->members.count, sizeof *tree->members.at, compare_members,
            tree->candidates.at);
    return true;
}

static void take_moment(void *merge, struct nmt_joint_peak peak)
{
    ((struct nmt_merge *)merge)->peak_unix_ns = peak.unix_ns;
}

static void find_peak(const struct tree_loading *tree, struct nmt_merge *merge)
{
    nmt_peak_steps steps = {0};
    NMT_EACH (member, tree->members) {
        NMT_EACH (step, tree->candidates.at[member->source].peak)
            merge->tree->out_of_memory |= !nmt_array_push(&steps, *step);
    }
    nmt_peaks_visit(&steps, take_moment, merge);
    free(steps.at);
}

static struct nmt_snapshot *merge_members(struct tree_loading *tree, enum nmt_read_level level)
{
    struct nmt_loading *loading = &tree->loading;
    struct nmt_merge merge;
    if (!nmt_merge_begin(&merge, level != NMT_READ_SUMMARY && tree->root->has_detail,
                         level == NMT_READ_SIZES)) {
        nmt_loading_check(loading, SQLITE_NOMEM);
        return NULL;
    }
    find_peak(tree, &merge);
    loading->stack_owner = merge.tree;
    bool ok = true;
    for (size_t i = 0; ok && i < tree->members.count; i++) {
        loading->id = tree->candidates.at[tree->members.at[i].source].id;
        ok = nmt_loading_snapshot(loading,
                                  merge.tree->has_detail ? NMT_READ_DETAIL : NMT_READ_SUMMARY);
        if (ok)
            nmt_merge_add(&merge, loading->snapshot);
        nmt_snapshot_destroy(loading->snapshot);
    }
    struct nmt_snapshot *sum = loading->snapshot = nmt_merge_end(&merge);
    nmt_tree_set_root(sum, &tree->root->process);
    nmt_loading_note_if_partial(loading);
    if (ok && nmt_loading_frames(loading) &&
        (!sum->out_of_memory || nmt_loading_check(loading, SQLITE_NOMEM)))
        return sum;
    nmt_snapshot_destroy(sum);
    return NULL;
}

struct nmt_snapshot *nmt_recording_load_tree(const char *path, nmt_process_id process,
                                             enum nmt_read_level level, struct nmt_error *error)
{
    nmt_progress("reading", path);
    struct tree_loading tree = {{.path = path, .error = error}, .takes_all = process == 0};
    const bool is_open =
        nmt_loading_open(&tree.loading) && nmt_loading_choose(&tree.loading, process);
    const bool is_merged = is_open && tree.loading.id == tree.loading.sum_id;
    tree.root_id = tree.loading.id;
    struct nmt_snapshot *sum =
        is_open && !is_merged && list_members(&tree) ? merge_members(&tree, level) : NULL;
    nmt_loading_close(&tree.loading);
    nmt_snapshot_destroy(tree.root);
    NMT_EACH (candidate, tree.candidates)
        free(candidate->peak.at);
    free(tree.candidates.at);
    free(tree.members.at);
    return is_merged ? nmt_recording_load(path, process, level, error) : sum;
}
