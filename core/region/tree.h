/* Reads one version of a region tree: a B+ tree of boundaries whose nodes never change.
 *
 * T1: keys rise strictly from 0, and no two boundaries in a row have the same state.
 * T2: a child's key in its parent is its own first key.
 * T3: a node has at least NMT_NODE_MIN_SLOTS slots, unless it is the last of its level.
 *
 * The caller holds a context, which keeps the nodes from being reused. */
#ifndef NMT_REGION_TREE_H
#define NMT_REGION_TREE_H

#include "ledger/region_layout.h"
#include "ledger/table.h"

#include <ck_pr.h>

#define NMT_NODE_MIN_SLOTS 7

struct nmt_piece {
    uint64_t start, end;
    nmt_region_state state;
};

/* A boundary, and the path to it. */
struct nmt_tree_cursor {
    unsigned height;
    struct nmt_tree_step {
        struct nmt_tree_node *node;
        unsigned slot, count;
    } path[NMT_TREE_LEVELS];
};

/* Stands for the root 0. */
extern NMT_HIDDEN struct nmt_tree_node nmt_empty_leaf;

NMT_INLINE struct nmt_tree_node *nmt_node_at(nmt_node_ref ref)
{
    return nmt_table_at(NMT_TABLE_REGION_NODES, nmt_ref_offset(ref));
}

/* The last slot whose key is below limit; the first one's must be. Two rounds of independent
 * loads and no branch: the first picks a cache line, the second a slot in it. */
NMT_INLINE const struct nmt_tree_slot *nmt_node_search(const struct nmt_tree_node *node,
                                                       uint64_t limit)
{
    const struct nmt_tree_slot *slots = node->slots;
    __builtin_prefetch(node);
    size_t line = (size_t)(slots[3].key < limit) + (slots[7].key < limit) + (slots[11].key < limit);
    slots += 4 * line;
    size_t below = (size_t)(slots[0].key < limit) + (slots[1].key < limit) + (slots[2].key < limit);
    return slots + below - 1;
}

/* Finds the whole piece, free or not, that holds address, which is below NMT_NO_KEY. It needs no
 * context, and means to race with writers: nodes are never unmapped, and it returns false if it
 * meets one that has been reused. */
__attribute__((no_sanitize("thread"))) static inline bool
nmt_tree_find(nmt_node_ref root, uint64_t address, struct nmt_piece *out)
{
    if (NMT_UNLIKELY(root == 0)) {
        *out = (struct nmt_piece){0, NMT_NO_KEY, NMT_STATE_FREE};
        return true;
    }
    uint64_t end = NMT_NO_KEY;
    for (nmt_node_ref ref = root;;) {
        const struct nmt_tree_node *node = nmt_node_at(ref);
        const struct nmt_tree_slot *slot = nmt_node_search(node, address + 1);
        struct nmt_tree_slot found = *slot;
        bool has_next = slot + 1 < node->slots + nmt_ref_count(ref);
        uint64_t next = slot[has_next].key;
        end = has_next ? next : end;
        nmt_acquire_fence(); /* pairs with the fence in nmt_context_take_node() */
        if (NMT_UNLIKELY(nmt_load(&node->self) != ref))
            return false;
        if (nmt_ref_height(ref) == 0) {
            *out = (struct nmt_piece){found.key, end, found.value};
            return true;
        }
        ref = found.value;
    }
}

/* Goes to the last boundary below limit, which is not 0. */
NMT_INLINE void nmt_tree_seek(struct nmt_tree_cursor *cursor, nmt_node_ref root, uint64_t limit)
{
    cursor->height = nmt_ref_height(root);
    if (NMT_UNLIKELY(root == 0)) {
        cursor->path[0] = (struct nmt_tree_step){&nmt_empty_leaf, 0, 1};
        return;
    }
    nmt_node_ref ref = root;
    for (unsigned level = nmt_ref_height(root) + 1; level-- > 0;) {
        struct nmt_tree_node *node = nmt_node_at(ref);
        const struct nmt_tree_slot *slot = nmt_node_search(node, limit);
        cursor->path[level] =
            (struct nmt_tree_step){node, (unsigned)(slot - node->slots), nmt_ref_count(ref)};
        ref = slot->value;
    }
}

NMT_INLINE const struct nmt_tree_slot *nmt_tree_boundary(const struct nmt_tree_cursor *cursor)
{
    return &cursor->path[0].node->slots[cursor->path[0].slot];
}

/* The lowest level, from level up, at which the path can move right; above the height if none. */
NMT_INLINE unsigned nmt_tree_turn(const struct nmt_tree_cursor *cursor, unsigned level)
{
    while (level <= cursor->height && cursor->path[level].slot + 1 == cursor->path[level].count)
        level++;
    return level;
}

NMT_INLINE uint64_t nmt_tree_next_key(const struct nmt_tree_cursor *cursor)
{
    unsigned turn = nmt_tree_turn(cursor, 0);
    if (turn > cursor->height)
        return NMT_NO_KEY;
    return cursor->path[turn].node->slots[cursor->path[turn].slot + 1].key;
}

/* Goes to the next slot of a level, and leaves the levels below it. False at the end. */
bool nmt_tree_advance(struct nmt_tree_cursor *cursor, unsigned level);

/* Reads the next region, and passes it. False at the end. */
bool nmt_tree_next_region(struct nmt_tree_cursor *cursor, struct nmt_piece *out);

#endif
