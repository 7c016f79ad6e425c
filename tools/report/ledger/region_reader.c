#include "report/ledger/region_reader.h"

#include "report/live/pages.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PASSES = 24,   /* at copying one version, before versions are stitched */
    MAX_STALLS = 4096, /* tries in a row that reach no further region */
};

static bool read_spaces(struct nmt_region_copies *copies, const struct nmt_ledger_source *source)
{
    NMT_COPY(struct nmt_space_record) spaces;
    bool is_read = NMT_COPY_TABLE(&spaces, source, NMT_TABLE_REGION_SPACES);
    for (uint32_t number = 0; is_read && number < NMT_MIN(spaces.count, NMT_MAX_SPACES); number++) {
        uint32_t name = nmt_load(&spaces.at[number].name);
        if ((name == 0) == (number == NMT_PROCESS_SPACE))
            is_read = nmt_array_push(&copies->spaces, (struct nmt_space_copy){number, name});
    }
    free(spaces.at);
    return is_read;
}

static bool read_totals(struct nmt_region_copies *copies, const struct nmt_ledger_source *source)
{
    NMT_COPY(struct nmt_region_total) totals;
    bool is_read = NMT_COPY_TABLE(&totals, source, NMT_TABLE_REGION_TOTALS);
    for (size_t i = 0; is_read && i < totals.count; i++) {
        uint64_t key = nmt_load(&totals.at[i].key);
        struct nmt_total_copy copy = {nmt_total_key_space(key), nmt_state_use(key),
                                      nmt_state_category(key), nmt_state_stack(key),
                                      nmt_total_figures(&totals.at[i])};
        if (copy.stack != NMT_NO_TICKET && copy.use <= NMT_REGION_THREAD_STACK &&
            (copy.totals.reserved_bytes != 0 || copy.totals.peak_committed_bytes != 0))
            is_read = nmt_array_push(&copies->totals, copy);
    }
    free(totals.at);
    return is_read;
}

/* again is the same record, read later. False for a stack that came or went in between. */
static bool is_steady(const struct nmt_stack_record *record, const struct nmt_stack_record *again)
{
    uint32_t generation = nmt_load(&record->generation);
    return generation % 2 != 0 && generation == nmt_load(&again->generation) &&
           memcmp(&record->facts, &again->facts, sizeof record->facts) == 0;
}

static bool read_stacks(struct nmt_region_copies *copies, const struct nmt_ledger_source *source)
{
    NMT_COPY(struct nmt_stack_record) stacks, again = {0};
    bool is_read = NMT_COPY_TABLE(&stacks, source, NMT_TABLE_THREAD_STACKS) &&
                   NMT_COPY_TABLE(&again, source, NMT_TABLE_THREAD_STACKS);
    for (size_t i = 0; is_read && i < NMT_MIN(stacks.count, again.count); i++) {
        const struct nmt_stack_facts *facts = &stacks.at[i].facts;
        struct nmt_stack_copy copy = {facts->base,
                                      facts->bytes,
                                      nmt_state_category(facts->owner),
                                      nmt_state_stack(facts->owner),
                                      (nmt_stack_form)facts->form,
                                      facts->tid};
        if (is_steady(&stacks.at[i], &again.at[i]) && facts->form <= NMT_STACK_LABEL &&
            facts->bytes <= UINT64_MAX - facts->base)
            is_read = nmt_array_push(&copies->stacks, copy);
    }
    free(stacks.at);
    free(again.at);
    return is_read;
}

bool nmt_region_copies_read_totals(struct nmt_region_copies *copies,
                                   const struct nmt_ledger_source *source)
{
    return read_stacks(copies, source) && read_totals(copies, source) &&
           read_spaces(copies, source);
}

/* Writers reuse nodes without waiting for us, so a pass over a version may lose some. But versions
 * share most nodes: each further pass reads only what has changed since the last, and is quicker.
 */

struct node_copy {
    nmt_node_ref ref;
    uint32_t pass;    /* that last looked below it */
    bool is_complete; /* all below it is copied */
    nmt_space space;
    struct nmt_tree_slot slots[NMT_NODE_SLOTS];
};

struct tree_reader {
    struct nmt_region_copies *copies;
    const struct nmt_ledger_source *source;
    bool has_failed;                   /* the source or malloc; not the contents */
    NMT_ARRAY(struct node_copy) known; /* the latest at each offset */
    struct nmt_row_index copy_index;
    uint32_t pass;

    nmt_space space;
    uint64_t done;          /* all regions below this address are in the copies */
    nmt_region_state state; /* at done */
};

static void read_at(struct tree_reader *reader, unsigned table, void *out, size_t bytes,
                    uint32_t offset)
{
    if (!nmt_source_read(reader->source, table, offset, out, bytes)) {
        memset(out, 0, bytes);
        reader->has_failed = true;
    }
}

static nmt_node_ref read_root(struct tree_reader *reader)
{
    nmt_node_ref root;
    read_at(reader, NMT_TABLE_REGION_SPACES, &root, sizeof root,
            reader->space * (uint32_t)sizeof(struct nmt_space_record));
    return root;
}

static bool read_node(struct tree_reader *reader, nmt_node_ref ref, struct node_copy *copy)
{
    if (nmt_ref_count(ref) == 0 || nmt_ref_height(ref) >= NMT_TREE_LEVELS ||
        nmt_ref_offset(ref) >= NMT_TABLE_MAX_BYTES)
        return false;
    *copy = (struct node_copy){.is_complete = nmt_ref_height(ref) == 0, .space = reader->space};
    read_at(reader, NMT_TABLE_REGION_NODES, copy->slots, sizeof copy->slots,
            nmt_ref_offset(ref) + offsetof(struct nmt_tree_node, slots));
    read_at(reader, NMT_TABLE_REGION_NODES, &copy->ref, sizeof copy->ref, nmt_ref_offset(ref));
    return copy->ref == ref;
}

/* The row of the node's copy, or NMT_NO_ROW if it has been reused or is damaged. */
static uint32_t fetch(struct tree_reader *reader, nmt_node_ref ref)
{
    uint64_t hash = nmt_hash_word(0, nmt_ref_offset(ref));
    uint32_t found = NMT_NO_ROW;
    NMT_EACH_MATCH (row, &reader->copy_index, hash) {
        if (nmt_ref_offset(reader->known.at[row].ref) == nmt_ref_offset(ref))
            found = row;
    }
    if (found != NMT_NO_ROW && reader->known.at[found].ref == ref) /* spaces share no nodes */
        return reader->known.at[found].space == reader->space ? found : NMT_NO_ROW;

    struct node_copy copy;
    if (!read_node(reader, ref, &copy))
        return NMT_NO_ROW;
    if (found != NMT_NO_ROW) {
        reader->known.at[found] = copy;
        return found;
    }
    size_t row = reader->known.count;
    reader->has_failed |=
        !nmt_array_push(&reader->known, copy) || !nmt_row_index_add(&reader->copy_index, hash, row);
    return reader->has_failed ? NMT_NO_ROW : (uint32_t)row;
}

static bool is_child(nmt_node_ref child, nmt_node_ref parent)
{
    return nmt_ref_height(child) + 1 == nmt_ref_height(parent);
}

/* Copies what it can of a subtree. Returns whether that is all. */
static bool copy_subtree(struct tree_reader *reader, nmt_node_ref ref)
{
    uint32_t row = fetch(reader, ref);
    if (row == NMT_NO_ROW)
        return false;
    struct node_copy node = reader->known.at[row];
    if (node.is_complete || node.pass == reader->pass)
        return node.is_complete;
    node.is_complete = true;
    node.pass = reader->pass;
    for (unsigned i = 0; i < nmt_ref_count(ref); i++) {
        nmt_node_ref child = node.slots[i].value;
        node.is_complete &= is_child(child, ref) && copy_subtree(reader, child);
    }
    reader->known.at[row] = node;
    return node.is_complete;
}

static void pass_boundary(struct tree_reader *reader, struct nmt_tree_slot boundary)
{
    if (boundary.key > reader->done) {
        struct nmt_region_copy copy = {
            reader->space, nmt_region_from_state(reader->done, boundary.key, reader->state)};
        if (reader->state != NMT_STATE_FREE && copy.region.use <= NMT_REGION_THREAD_STACK)
            reader->has_failed |= !nmt_array_push(&reader->copies->regions, copy);
        reader->done = boundary.key;
    }
    reader->state = boundary.value;
}

/* Adds the subtree's regions from done on. Its keys must rise from first_key to at most last_key,
 * which also keeps a damaged tree from leading to a node twice. */
static bool list_subtree(struct tree_reader *reader, nmt_node_ref ref, uint64_t first_key,
                         uint64_t last_key)
{
    uint32_t row = fetch(reader, ref);
    if (row == NMT_NO_ROW || reader->known.at[row].slots[0].key != first_key)
        return false;
    const struct node_copy node = reader->known.at[row];
    for (unsigned i = 0, count = nmt_ref_count(ref); i < count; i++) {
        struct nmt_tree_slot slot = node.slots[i];
        if (i + 1 < count &&
            (node.slots[i + 1].key <= slot.key || node.slots[i + 1].key > last_key))
            return false;
        uint64_t last = i + 1 < count ? node.slots[i + 1].key - 1 : last_key;
        if (nmt_ref_height(ref) == 0)
            pass_boundary(reader, slot);
        else if (last >= reader->done &&
                 !(is_child(slot.value, ref) && list_subtree(reader, slot.value, slot.key, last)))
            return false;
    }
    return true;
}

static void read_tree(struct tree_reader *reader)
{
    nmt_node_ref root = read_root(reader), tried = 0;
    if (root == 0)
        return;
    /* While a root stands, its nodes do. So to fail twice on one root is damage, not a race. */
    for (unsigned passes = 0; passes < MAX_PASSES && root != tried; passes++) {
        reader->pass++;
        if (copy_subtree(reader, root))
            break;
        tried = root;
        root = read_root(reader);
    }
    reader->done = 0;
    reader->state = NMT_STATE_FREE;
    for (unsigned stalls = 0; stalls < MAX_STALLS; stalls++) {
        uint64_t before = reader->done;
        if (list_subtree(reader, root, 0, NMT_NO_KEY))
            return;
        tried = root;
        if ((root = read_root(reader)) == tried)
            break;
        reader->copies->is_stitched = true;
        stalls = reader->done != before ? 0 : stalls;
    }
    reader->copies->is_incomplete = true;
}

bool nmt_region_copies_read_regions(struct nmt_region_copies *copies,
                                    const struct nmt_ledger_source *source)
{
    struct tree_reader reader = {.copies = copies, .source = source};
    NMT_EACH (space, copies->spaces) {
        reader.space = space->space;
        read_tree(&reader);
    }
    free(reader.known.at);
    free(reader.copy_index.slots);
    return !reader.has_failed;
}

void nmt_region_copies_free(struct nmt_region_copies *copies)
{
    free(copies->spaces.at);
    free(copies->totals.at);
    free(copies->stacks.at);
    free(copies->regions.at);
    *copies = (struct nmt_region_copies){0};
}

uint64_t nmt_stack_touched_bytes(int pagemap, const struct nmt_stack_copy *stack)
{
    const uint64_t end = stack->base + stack->bytes, most_bytes = UINT64_C(4) << 30;
    return nmt_pages_bytes(&(struct nmt_pages){.pagemap = pagemap, .memory = -1},
                           (struct nmt_range){end - NMT_MIN(stack->bytes, most_bytes), end},
                           NMT_PAGE_TOUCHED);
}
