#include "region/edit.h"

#include "ledger/mirror.h"

#include <string.h>

#define NODE_SLOT_BYTES (NMT_NODE_SLOTS * sizeof(struct nmt_tree_slot))

/* Always a whole node's worth: that is a few vector moves, where a length would be a branch. */
NMT_INLINE void copy_slots(struct nmt_tree_slot *to, const struct nmt_tree_slot *from)
{
    __builtin_memcpy(to, from, NODE_SLOT_BYTES);
}

/* T1 and T2, within one node. */
__attribute__((unused)) static bool is_sound(const struct nmt_tree_node *node)
{
    const nmt_node_ref self = nmt_load(&node->self);
    for (unsigned i = 0; i < nmt_ref_count(self); i++) {
        const struct nmt_tree_slot *slot = &node->slots[i];
        if ((i > 0 && (slot[-1].key >= slot->key || slot[-1].value == slot->value)) ||
            (nmt_ref_height(self) > 0 && nmt_node_at(slot->value)->slots[0].key != slot->key))
            return false;
    }
    return true;
}

NMT_INLINE nmt_node_ref seal(const struct nmt_context *context, struct nmt_tree_node *node)
{
    if (context->mirror_distance != 0)
        copy_slots(NMT_MIRROR_AT(node, context->mirror_distance)->slots, node->slots);
    return nmt_load(&node->self);
}

NMT_INLINE nmt_node_ref make_node(struct nmt_edit *edit, unsigned level,
                                  const struct nmt_tree_slot *slots, unsigned count)
{
    struct nmt_tree_node *node = nmt_context_take_node(edit->context, level, count);
    if (NMT_UNLIKELY(node == NULL)) {
        edit->is_out_of_nodes = true;
        return 0;
    }
    copy_slots(node->slots, slots);
    for (unsigned i = count; i < NMT_NODE_SLOTS; i++)
        node->slots[i].key = NMT_NO_KEY;
    NMT_ASSERT(edit->is_out_of_nodes || is_sound(node));
    return seal(edit->context, node);
}

/* Must come before the cursor moves at any level up to this one. */
static void open_levels_through(struct nmt_edit *edit, unsigned last_level)
{
    for (; edit->open_levels <= last_level; edit->open_levels++) {
        struct nmt_run *run = &edit->runs[edit->open_levels];
        run->count = 0;
        if (edit->open_levels <= edit->cursor.height) {
            const struct nmt_tree_step *step = &edit->cursor.path[edit->open_levels];
            copy_slots(run->slots, step->node->slots);
            run->count = step->slot;
        }
    }
}

/* Makes a node, and adds it to the run above. T3 and the size of the table bound the height. */
static void promote(struct nmt_edit *edit, unsigned level, const struct nmt_tree_slot *slots,
                    unsigned count)
{
    NMT_ASSERT(count >= NMT_NODE_MIN_SLOTS ||
               nmt_tree_turn(&edit->cursor, level + 1) > edit->cursor.height); /* T3 */
    nmt_node_ref ref = make_node(edit, level, slots, count);
    open_levels_through(edit, level + 1);
    struct nmt_run *above = &edit->runs[level + 1];
    above->slots[above->count++] = (struct nmt_tree_slot){slots[0].key, ref};
    if (above->count == NMT_RUN_SPILL_SLOTS)
        nmt_edit_spill(edit, level + 1);
}

void nmt_edit_spill(struct nmt_edit *edit, unsigned level)
{
    struct nmt_run *run = &edit->runs[level];
    promote(edit, level, run->slots, NMT_NODE_SLOTS);
    run->count -= NMT_NODE_SLOTS;
    memmove(run->slots, run->slots + NMT_NODE_SLOTS, run->count * sizeof *run->slots);
}

/* Goes to the first slot of the next node of a level, if there is one. */
static void enter_next_node(struct nmt_edit *edit, unsigned level)
{
    struct nmt_tree_step *step = &edit->cursor.path[level];
    unsigned turn = nmt_tree_turn(&edit->cursor, level + 1);
    if (turn > edit->cursor.height)
        return;
    open_levels_through(edit, turn);
    step->slot = step->count - 1;
    nmt_tree_advance(&edit->cursor, level);
    edit->is_wide = true;
}

void nmt_edit_enter_next_leaf(struct nmt_edit *edit)
{
    enter_next_node(edit, 0);
}

void nmt_edit_begin(struct nmt_edit *edit, struct nmt_context *context, nmt_node_ref root,
                    uint64_t start)
{
    edit->context = context;
    edit->old_root = root;
    edit->start = edit->position = start;
    edit->is_wide = edit->is_out_of_nodes = false;
    edit->open_levels = 1;

    /* The boundary before start stays, and tells whether the first new piece merges with it. Only
     * address 0 has none: it always needs a boundary, so no state equals the one before it. */
    nmt_tree_seek(&edit->cursor, root, start + (start == 0));
    const struct nmt_tree_step *leaf = &edit->cursor.path[0];
    copy_slots(edit->runs[0].slots, leaf->node->slots);
    edit->runs[0].count = leaf->slot + (start != 0);
    edit->last_state = start != 0 ? nmt_tree_boundary(&edit->cursor)->value : UINT64_MAX;
}

NMT_INLINE void append_from(struct nmt_run *run, const struct nmt_tree_step *step, unsigned first)
{
    struct nmt_tree_slot *to = run->slots + run->count;
    run->count += step->count - first;
    for (unsigned i = first, count = step->count; i < count; i++)
        *to++ = step->node->slots[i];
}

NMT_INLINE bool is_in_last_node(const struct nmt_edit *edit, unsigned level)
{
    return nmt_tree_turn(&edit->cursor, level + 1) > edit->cursor.height;
}

static void take_next_node(struct nmt_edit *edit, unsigned level)
{
    enter_next_node(edit, level);
    append_from(&edit->runs[level], &edit->cursor.path[level], 0);
}

/* Adds the slots to the right of the cursor and, if T3 needs them, those of the next node. */
NMT_INLINE void close_level(struct nmt_edit *edit, unsigned level)
{
    struct nmt_run *run = &edit->runs[level];
    const struct nmt_tree_step *step = &edit->cursor.path[level];
    append_from(run, step, step->slot + 1);
    if (NMT_UNLIKELY(run->count < NMT_NODE_MIN_SLOTS) && !is_in_last_node(edit, level))
        take_next_node(edit, level);
}

/* Whether the next node has the same parent, and room for what the run has too much. */
static bool can_shift_right(const struct nmt_edit *edit, unsigned level)
{
    const struct nmt_tree_step *parent = &edit->cursor.path[level + 1];
    return level < edit->cursor.height && parent->slot + 1 < parent->count &&
           edit->runs[level].count + nmt_ref_count(parent->node->slots[parent->slot + 1].value) <=
               2 * NMT_NODE_SLOTS;
}

/* Cuts a closed run into nodes. Addresses mostly come in falling or rising order, where even cuts
 * would leave a trail of half-empty nodes. So the node that such a series leaves behind is filled.
 */
static void promote_all(struct nmt_edit *edit, unsigned level)
{
    struct nmt_run *run = &edit->runs[level];
    unsigned first_count = run->count / 2;
    if (run->count <= NMT_NODE_SLOTS) {
        first_count = run->count;
    } else if (can_shift_right(edit, level)) {
        take_next_node(edit, level);
        first_count = NMT_MAX(run->count - NMT_NODE_SLOTS, NMT_NODE_MIN_SLOTS);
    } else if (run->count > 2 * NMT_NODE_SLOTS) {
        nmt_edit_spill(edit, level);
        first_count = run->count / 2;
    } else if (is_in_last_node(edit, level)) {
        first_count = NMT_NODE_SLOTS;
    }
    promote(edit, level, run->slots, first_count);
    if (first_count < run->count)
        promote(edit, level, run->slots + first_count, run->count - first_count);
}

/* One node has replaced one, with the same first key: the ancestors differ in one word each. */
NMT_INLINE nmt_node_ref copy_ancestors(struct nmt_edit *edit, unsigned level, nmt_node_ref child)
{
    struct nmt_context *context = edit->context;
    for (unsigned height = edit->cursor.height; level++ < height;) {
        const struct nmt_tree_step step = edit->cursor.path[level];
        struct nmt_tree_node *node = nmt_context_take_node(context, level, step.count);
        if (NMT_UNLIKELY(node == NULL))
            return 0;
        copy_slots(node->slots, step.node->slots);
        node->slots[step.slot].value = child;
        child = seal(context, node);
    }
    return child;
}

nmt_node_ref nmt_edit_finish(struct nmt_edit *edit)
{
    nmt_edit_catch_up(edit);
    nmt_edit_write(edit, edit->position, nmt_tree_boundary(&edit->cursor)->value);
    for (unsigned level = 0;; level++) {
        const struct nmt_run *run = &edit->runs[level];
        if (level <= edit->cursor.height)
            close_level(edit, level);
        bool is_root = run->slots[0].key == 0 && is_in_last_node(edit, level);
        if (NMT_LIKELY(run->count <= NMT_NODE_SLOTS &&
                       (is_root || edit->open_levels == level + 1))) {
            nmt_node_ref ref = make_node(edit, level, run->slots, run->count);
            if (!is_root)
                ref = copy_ancestors(edit, level, ref);
            return edit->is_out_of_nodes ? 0 : ref;
        }
        promote_all(edit, level);
    }
}

/* At each level the cursor has entered the nodes from the one before start to where it stands. */
static void retire_entered(const struct nmt_edit *edit, nmt_node_ref ref)
{
    struct nmt_tree_node *node = nmt_node_at(ref);
    unsigned height = nmt_ref_height(ref), count = nmt_ref_count(ref);
    for (unsigned i = 0; height > 0 && i < count; i++) {
        if (node->slots[i].key > edit->cursor.path[height - 1].node->slots[0].key)
            break;
        if (i + 1 == count || node->slots[i + 1].key >= edit->start)
            retire_entered(edit, node->slots[i].value);
    }
    nmt_context_retire(edit->context, node);
}

void nmt_edit_retire(const struct nmt_edit *edit)
{
    if (NMT_UNLIKELY(edit->is_wide))
        retire_entered(edit, edit->old_root);
    else if (edit->old_root != 0)
        for (unsigned level = 0; level <= edit->cursor.height; level++)
            nmt_context_retire(edit->context, edit->cursor.path[level].node);
}

void nmt_tree_retire(struct nmt_context *context, nmt_node_ref root)
{
    struct nmt_tree_node *node = nmt_node_at(root);
    for (unsigned i = 0; nmt_ref_height(root) > 0 && i < nmt_ref_count(root); i++)
        nmt_tree_retire(context, node->slots[i].value);
    nmt_context_retire(context, node);
}

void nmt_tree_mirror(nmt_node_ref root)
{
    struct nmt_tree_node *node = nmt_node_at(root);
    for (unsigned i = 0; nmt_ref_height(root) > 0 && i < nmt_ref_count(root); i++)
        nmt_tree_mirror(node->slots[i].value);
    /* Readers may hold this reference already, so here self comes last. */
    nmt_mirror_bytes(node->slots, sizeof node->slots);
    atomic_store_explicit(NMT_MIRROR(&node->self), root, memory_order_release);
}
