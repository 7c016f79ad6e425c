/* Builds a new version of a tree in which one range of addresses is rewritten. The old version is
 * left as it is, and shares all nodes away from the range with the new one.
 *
 *   nmt_edit_begin(start);
 *   while (nmt_edit_read(end, &piece))      in address order, and with any number of ends
 *       nmt_edit_write(piece.start, state);
 *   root = nmt_edit_finish();
 *
 * A cursor moves right through the old tree, and each node that it enters is replaced. Slots gather
 * in one run per level; a run is cut into nodes, whose slots join the run above. */
#ifndef NMT_REGION_EDIT_H
#define NMT_REGION_EDIT_H

#include "region/context.h"

/* A run that reaches this length gives up a node, and still has enough for another (T3). */
#define NMT_RUN_SPILL_SLOTS (NMT_NODE_SLOTS + NMT_NODE_MIN_SLOTS)

struct nmt_run {
    unsigned count;
    /* Room for the rest of a node on top, and to read a whole node's worth from any slot. */
    struct nmt_tree_slot slots[NMT_RUN_SPILL_SLOTS + 2 * NMT_NODE_SLOTS];
};

struct nmt_edit {
    struct nmt_context *context;
    nmt_node_ref old_root;
    uint64_t start, position;    /* all between them has been read */
    nmt_region_state last_state; /* that was written */
    bool is_wide;                /* more than the first path is replaced */
    bool is_out_of_nodes;
    unsigned open_levels; /* the runs below this hold the slots to the left of the first path */
    struct nmt_tree_cursor cursor;
    struct nmt_run runs[NMT_TREE_LEVELS];
};

void nmt_edit_begin(struct nmt_edit *edit, struct nmt_context *context, nmt_node_ref root,
                    uint64_t start);

void nmt_edit_enter_next_leaf(struct nmt_edit *edit);
void nmt_edit_spill(struct nmt_edit *edit, unsigned level);

/* Brings the cursor to the boundary whose state holds at the position. */
NMT_INLINE void nmt_edit_catch_up(struct nmt_edit *edit)
{
    struct nmt_tree_step *leaf = &edit->cursor.path[0];
    if (NMT_LIKELY(leaf->slot + 1 < leaf->count))
        leaf->slot += leaf->node->slots[leaf->slot + 1].key == edit->position;
    else if (nmt_tree_next_key(&edit->cursor) == edit->position)
        nmt_edit_enter_next_leaf(edit);
}

/* The next piece of the old version, cut off at end. False once that is reached. */
NMT_INLINE bool nmt_edit_read(struct nmt_edit *edit, uint64_t end, struct nmt_piece *out)
{
    if (edit->position == end)
        return false;
    nmt_edit_catch_up(edit);
    uint64_t next_key = nmt_tree_next_key(&edit->cursor);
    *out = (struct nmt_piece){edit->position, NMT_MIN(next_key, end),
                              nmt_tree_boundary(&edit->cursor)->value};
    edit->position = out->end;
    return true;
}

/* From key on, the new version has this state. */
NMT_INLINE void nmt_edit_write(struct nmt_edit *edit, uint64_t key, nmt_region_state state)
{
    struct nmt_run *run = &edit->runs[0];
    run->slots[run->count] = (struct nmt_tree_slot){key, state};
    run->count += state != edit->last_state;
    edit->last_state = state;
    if (NMT_UNLIKELY(run->count == NMT_RUN_SPILL_SLOTS))
        nmt_edit_spill(edit, 0);
}

/* The new root, or 0 if there is no memory. Something must have been read, and written at start. */
nmt_node_ref nmt_edit_finish(struct nmt_edit *edit);

/* Retires the nodes that the edit replaced, once the draft is swapped in and kept. */
void nmt_edit_retire(const struct nmt_edit *edit);

/* Retires every node of a tree that was never swapped in. */
void nmt_tree_retire(struct nmt_context *context, nmt_node_ref root);

/* Copies every node of a tree to the ledger file. */
void nmt_tree_mirror(nmt_node_ref root);

#endif
