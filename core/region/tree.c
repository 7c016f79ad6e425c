#include "region/tree.h"

#include <ck_pr.h>

struct nmt_tree_node nmt_empty_leaf;

/* The race with a writer is meant: nodes are never unmapped, and self tells whether it was lost. */
__attribute__((no_sanitize("thread"))) bool nmt_tree_find(nmt_node_ref root, uint64_t address,
                                                          struct nmt_piece *out)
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
        ck_pr_fence_load(); /* pairs with the fence in nmt_worker_take_node() */
        if (NMT_UNLIKELY(nmt_load(&node->self) != ref))
            return false;
        if (nmt_ref_height(ref) == 0) {
            *out = (struct nmt_piece){found.key, end, found.value};
            return true;
        }
        ref = found.value;
    }
}

bool nmt_tree_advance(struct nmt_tree_cursor *cursor, unsigned level)
{
    unsigned turn = nmt_tree_turn(cursor, level);
    if (turn > cursor->height)
        return false;
    cursor->path[turn].slot++;
    for (; turn > level; turn--) {
        nmt_node_ref child = cursor->path[turn].node->slots[cursor->path[turn].slot].value;
        cursor->path[turn - 1] =
            (struct nmt_tree_step){nmt_node_at(child), 0, nmt_ref_count(child)};
    }
    return true;
}

bool nmt_tree_next_region(struct nmt_tree_cursor *cursor, struct nmt_piece *out)
{
    /* The last boundary is a free one, so a region's end is always another boundary. */
    do {
        const struct nmt_tree_slot *first = nmt_tree_boundary(cursor);
        if (!nmt_tree_advance(cursor, 0))
            return false;
        *out = (struct nmt_piece){first->key, nmt_tree_boundary(cursor)->key, first->value};
    } while (out->state == NMT_STATE_FREE);
    return true;
}
