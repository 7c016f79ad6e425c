#include "report/ledger/known_stacks.h"

#include "report/ledger/reading.h"

enum { CACHED_CODES = 4096 };

struct nmt_known_stack {
    uint64_t hash;
    uint32_t stack;
};

struct code_range {
    uint32_t first_code, code_bytes;
    uint64_t hash; /* of its module */
};

/* Codes differ between processes, so a hash is made of modules and offsets. */
struct hasher {
    const struct nmt_reading *reading;
    /* For each word of the frames: the hash of a stack that ends there, with its depth in the low
     * bits. A cut stack has another root than a longer one through the same word. */
    uint64_t *memos;
    NMT_ARRAY(struct code_range) ranges; /* by first_code */
    struct {
        uint32_t code;
        uint64_t hash;
    } cache[CACHED_CODES];
    uint32_t path[NMT_MAX_DEPTH];
};

#define DEPTH_BITS UINT64_C(1023)
_Static_assert(NMT_MAX_DEPTH <= DEPTH_BITS, "a depth fits its bits");

void nmt_known_stacks_free(struct nmt_known_stacks *known)
{
    free(known->all.at);
    free(known->index.slots);
}

/* Generated code that has no name of its own is named by its process. */
static uint64_t hash_module(const struct nmt_reading *reading, const struct nmt_module *module)
{
    uint64_t hash = nmt_hash_text(nmt_reading_text(reading, module->path));
    if (module->kind == NMT_MODULE_ANONYMOUS)
        return nmt_hash_word(nmt_hash_word(reading->header.started_unix_ns, reading->header.pid),
                             module->address);
    hash = nmt_hash_bytes(hash, module->build_id, sizeof module->build_id);
    hash = nmt_hash_word(nmt_hash_word(hash, module->file_bytes), module->modified_unix_ns);
    return nmt_hash_word(hash, module->file_address);
}

static int compare_ranges(const void *a, const void *b)
{
    return NMT_ORDER(((const struct code_range *)a)->first_code,
                     ((const struct code_range *)b)->first_code);
}

static bool list_ranges(struct hasher *hasher)
{
    NMT_EACH (module, hasher->reading->modules) {
        if (module->kind != 0 &&
            !nmt_array_push(&hasher->ranges,
                            (struct code_range){module->first_code, module->code_bytes,
                                                hash_module(hasher->reading, module)}))
            return false;
    }
    nmt_array_sort(&hasher->ranges, compare_ranges);
    return true;
}

static int place_code(const void *code, const void *item)
{
    const struct code_range *range = item;
    const uint32_t wanted = *(const uint32_t *)code;
    return wanted < range->first_code ? -1 : wanted - range->first_code >= range->code_bytes;
}

static uint64_t hash_code(struct hasher *hasher, uint32_t code)
{
    __auto_type entry = &hasher->cache[nmt_mix(code) % CACHED_CODES];
    if (entry->code != code) {
        const struct code_range *range =
            hasher->ranges.count > 0
                ? bsearch(&code, hasher->ranges.at, hasher->ranges.count, sizeof *range, place_code)
                : NULL;
        entry->code = code;
        entry->hash = range != NULL ? range->hash + (code - range->first_code) : code;
    }
    return entry->hash;
}

static uint64_t hash_stack(struct hasher *hasher, const struct nmt_cell *site)
{
    const struct nmt_reading *reading = hasher->reading;
    const uint32_t depth = nmt_site_depth(site);
    uint64_t hash = 0;
    uint32_t fresh = 0;
    for (uint32_t index = nmt_reading_innermost(reading, site);
         fresh < depth && nmt_reading_is_frame(reading, index);
         index = nmt_reading_outwards(reading, index)) {
        if ((hasher->memos[index] & DEPTH_BITS) == depth - fresh) {
            hash = hasher->memos[index];
            break;
        }
        hasher->path[fresh++] = index;
    }
    while (fresh-- > 0) {
        const uint32_t index = hasher->path[fresh];
        hash = nmt_hash_word(hash, hash_code(hasher, reading->frames.at[index]));
        hash = hasher->memos[index] = (hash & ~DEPTH_BITS) | (depth - fresh);
    }
    return hash;
}

/* 0 for a site that has no frames. NULL if there is no memory. */
static uint64_t *hash_stacks(struct nmt_reading *reading)
{
    struct hasher *hasher = nmt_reading_allocate(reading, 0, sizeof *hasher);
    uint64_t *memos = nmt_reading_allocate(reading, reading->frames.count, sizeof *memos);
    uint64_t *hashes = nmt_reading_allocate(reading, reading->sites.count, sizeof *hashes);
    if (!reading->snapshot->out_of_memory) {
        hasher->reading = reading;
        hasher->memos = memos;
        reading->snapshot->out_of_memory = !list_ranges(hasher);
        for (size_t i = 0; i < reading->sites.count; i++)
            hashes[i] = hash_stack(hasher, &reading->sites.at[i]);
        free(hasher->ranges.at);
    }
    free(memos);
    free(hasher);
    return hashes;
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
    const struct nmt_known_stacks *known = reading->request->known_stacks;
    reading->site_stacks = nmt_reading_allocate(reading, reading->sites.count, sizeof(uint32_t));
    uint64_t *hashes = hash_stacks(reading);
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
