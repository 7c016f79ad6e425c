/* Makes one snapshot of several processes, a member at a time, so that memory does not grow with
 * their number. The members of a family come together, the oldest first. */
#ifndef NMT_REPORT_TREE_MERGE_H
#define NMT_REPORT_TREE_MERGE_H

#include "report/tree/heap.h"
#include "report/tree/peaks.h"
#include "report/tree/regions.h"

struct nmt_merge {
    struct nmt_snapshot *tree;
    /* Only those that ran at this moment count at the peak. If it is 0, all do. */
    int64_t peak_unix_ns;

    uint64_t family; /* of the last member */
    struct nmt_counted_heap heap;
    struct nmt_counted_regions regions;
    nmt_peak_steps peaks;
    struct nmt_row_index thread_index;
    NMT_ARRAY(struct nmt_member_note) notes;
};

/* False if there is no memory. */
bool nmt_merge_begin(struct nmt_merge *merge, bool has_detail, bool wants_sizes);

/* Leaves the member's figures as they were counted. Its stacks are its own, or the tree's. */
void nmt_merge_add(struct nmt_merge *merge, struct nmt_snapshot *member);

/* A note on a member. Those with the same text become one. */
void nmt_merge_note(struct nmt_merge *merge, nmt_process_id id, const char *text);

/* Returns the tree, which may be out of memory or have no member. */
struct nmt_snapshot *nmt_merge_end(struct nmt_merge *merge);

/* Takes the facts of the process that the tree is named after. */
void nmt_tree_set_root(struct nmt_snapshot *tree, const struct nmt_process *root);

#endif
