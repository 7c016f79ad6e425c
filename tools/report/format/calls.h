/* The call tree that a flame graph shows: stacks merged wherever their functions' names agree, or
 * only where their frames do. */
#ifndef NMT_REPORT_FORMAT_CALLS_H
#define NMT_REPORT_FORMAT_CALLS_H

#include "report/format/names.h"
#include "report/format/rows.h"

#define NMT_ROOT_CALL 0

/* A parent's index is below its child's. */
struct nmt_call {
    uint32_t parent, name;
};

struct nmt_call_tree {
    struct nmt_page *page;
    NMT_ARRAY(struct nmt_call) calls;
    struct nmt_name_list names; /* untrusted */
    bool by_frame;              /* set it at once: each frame then has a name of its own */

    struct nmt_row_index call_index;
    uint32_t *name_of_frame;                          /* plus one; 0 until it is needed */
    uint32_t *call_of_node[NMT_STACK_UNREADABLE + 1]; /* by how the stack ends; 0 likewise */
    NMT_ARRAY(uint32_t) chain;
};

/* A tree with only its root. */
struct nmt_call_tree nmt_call_tree_new(struct nmt_page *page);
void nmt_call_tree_free(struct nmt_call_tree *tree);

/* Adds the path of a row of view and returns its last call: the frames of a stack, the parts of a
 * category's path, or else just the row's name. */
uint32_t nmt_call_tree_add(struct nmt_call_tree *tree, enum nmt_view view,
                           const struct nmt_row *row);

/* By call, the snapshot's node that it stands for in a tree by frame, or else NMT_EMPTY_STACK. It
 * belongs to the page. */
const uint32_t *nmt_call_tree_nodes(const struct nmt_call_tree *tree);

#endif
