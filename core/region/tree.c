#include "region/tree.h"

struct nmt_tree_node nmt_empty_leaf;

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
