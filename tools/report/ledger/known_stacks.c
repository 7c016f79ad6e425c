#include "report/ledger/known_stacks.h"

#include "report/ledger/reading.h"
#include "report/ledger/stack_hasher.h"

struct nmt_known_stack {
    uint64_t hash;
    uint32_t stack;
};

void nmt_known_stacks_free(struct nmt_known_stacks *known)
{
    nmt_stack_hasher_free(known->hasher);
    free(known->all.at);
    free(known->index.slots);
}

static uint64_t index_hash(uint64_t hash)
{
    return hash >> 32;
}

/* Workers tend to have their stacks in the same order, so it first tries the row at next. */
static uint32_t find(const struct nmt_known_stacks *known, uint64_t hash, uint32_t *next)
{
    if (*next < known->all.count && known->all.at[*next].hash == hash)
        return known->all.at[(*next)++].stack;
    NMT_EACH_MATCH (row, &known->index, index_hash(hash)) {
        if (known->all.at[row].hash == hash) {
            *next = row + 1;
            return known->all.at[row].stack;
        }
    }
    return NMT_EMPTY_STACK;
}

/* Builds the stacks that are new in the reading's snapshot, and moves them to the owner. */
static void learn(struct nmt_reading *reading, const uint64_t *hashes)
{
    struct nmt_known_stacks *known = reading->request->known_stacks;
    struct nmt_snapshot *snapshot = reading->snapshot;
    struct nmt_stack_copier copier = {.from = snapshot, .to = known->owner};
    nmt_read_stacks(reading);
    uint32_t next = 0;
    for (size_t i = 0; i < reading->sites.count && !snapshot->out_of_memory; i++) {
        uint32_t stack = find(known, hashes[i], &next);
        if (stack == NMT_EMPTY_STACK && hashes[i] != 0) {
            stack = nmt_copy_stack(&copier, reading->site_stacks[i]);
            snapshot->out_of_memory |=
                known->owner->out_of_memory ||
                !nmt_array_push(&known->all, (struct nmt_known_stack){hashes[i], stack}) ||
                !nmt_row_index_add(&known->index, index_hash(hashes[i]), known->all.count - 1);
        }
        reading->site_stacks[i] = stack;
    }
    nmt_stack_copier_free(&copier);
}

void nmt_read_known_stacks(struct nmt_reading *reading)
{
    struct nmt_known_stacks *known = reading->request->known_stacks;
    known->hasher = known->hasher ?: nmt_stack_hasher_new();
    reading->site_stacks = nmt_reading_allocate(reading, reading->sites.count, sizeof(uint32_t));
    uint64_t *hashes = nmt_hash_stacks(known->hasher, reading);
    bool has_new = false;
    uint32_t next = 0;
    for (size_t i = 0; i < reading->sites.count && !reading->snapshot->out_of_memory; i++) {
        reading->site_stacks[i] = find(known, hashes[i], &next);
        has_new |= reading->site_stacks[i] == NMT_EMPTY_STACK && hashes[i] != 0;
    }
    if (has_new)
        learn(reading, hashes);
    free(hashes);
    nmt_snapshot_borrow_stacks(reading->snapshot, known->owner);
}
