#include "report/ledger/stack_hasher.h"

#include "report/ledger/reading.h"

#include <string.h>

enum { CACHED_CODES = 4096, COMPARED_WORDS = 1024 };

struct code_range {
    uint32_t first_code, code_bytes;
    uint64_t hash; /* of its module */
};
typedef NMT_ARRAY(struct code_range) code_ranges; /* by first_code */

/* All is of the ledger at hand, or between two calls of the last one. */
struct nmt_stack_hasher {
    code_ranges ranges;
    NMT_ARRAY(uint32_t) frames;
    uint32_t first_frame;
    /* For each word of the frames: the hash of a stack that ends there, with its depth in the low
     * bits. A cut stack has another root than a longer one through the same word. */
    NMT_ARRAY(uint64_t) memos;
    struct {
        uint32_t code;
        uint64_t hash;
    } cache[CACHED_CODES];
    uint32_t path[NMT_MAX_DEPTH];
};

#define DEPTH_BITS UINT64_C(1023)
_Static_assert(NMT_MAX_DEPTH <= DEPTH_BITS, "a depth fits its bits");

struct nmt_stack_hasher *nmt_stack_hasher_new(void)
{
    return calloc(1, sizeof(struct nmt_stack_hasher));
}

void nmt_stack_hasher_free(struct nmt_stack_hasher *hasher)
{
    if (hasher == NULL)
        return;
    free(hasher->ranges.at);
    free(hasher->frames.at);
    free(hasher->memos.at);
    free(hasher);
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

static bool list_ranges(const struct nmt_reading *reading, code_ranges *ranges)
{
    NMT_EACH (module, reading->modules) {
        if (module->kind != 0 &&
            !nmt_array_push(ranges, (struct code_range){module->first_code, module->code_bytes,
                                                        hash_module(reading, module)}))
            return false;
    }
    nmt_array_sort(ranges, compare_ranges);
    return true;
}

/* Whether a code that both ledgers use means the same in each. */
static bool ranges_agree(const code_ranges *a, const code_ranges *b)
{
    const size_t count = NMT_MIN(a->count, b->count);
    return count > 0 && memcmp(a->at, b->at, count * sizeof *a->at) == 0;
}

/* The number of words that both begin with, or somewhat fewer. */
static size_t common_words(const uint32_t *a, const uint32_t *b, size_t count)
{
    size_t same = 0;
    while (same + COMPARED_WORDS <= count &&
           memcmp(a + same, b + same, COMPARED_WORDS * sizeof *a) == 0)
        same += COMPARED_WORDS;
    return same;
}

/* The frames of workers often begin alike, with what they inherited and how they started up. A word
 * leads only to earlier ones, so the memos of that part still hold. */
static bool turn_to(struct nmt_stack_hasher *hasher, const struct nmt_reading *reading)
{
    const size_t count = reading->frames.count;
    code_ranges ranges = {0};
    if (!list_ranges(reading, &ranges) || !nmt_array_reserve(&hasher->frames, count + 1) ||
        !nmt_array_reserve(&hasher->memos, count + 1)) {
        free(ranges.at);
        return false;
    }
    size_t same = 0;
    if (ranges_agree(&ranges, &hasher->ranges) && reading->frames.first == hasher->first_frame)
        same = common_words(reading->frames.at, hasher->frames.at,
                            NMT_MIN(count, hasher->frames.count));
    memcpy(hasher->frames.at + same, reading->frames.at + same, (count - same) * sizeof(uint32_t));
    memset(hasher->memos.at + same, 0, (count - same) * sizeof(uint64_t));
    memset(hasher->cache, 0, sizeof hasher->cache);
    hasher->frames.count = hasher->memos.count = count;
    hasher->first_frame = reading->frames.first;
    free(hasher->ranges.at);
    hasher->ranges = ranges;
    return true;
}

static int place_code(const void *code, const void *item)
{
    const struct code_range *range = item;
    const uint32_t wanted = *(const uint32_t *)code;
    return wanted < range->first_code ? -1 : wanted - range->first_code >= range->code_bytes;
}

static uint64_t hash_code(struct nmt_stack_hasher *hasher, uint32_t code)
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

static uint64_t hash_stack(struct nmt_stack_hasher *hasher, const struct nmt_reading *reading,
                           const struct nmt_cell *site)
{
    const uint32_t depth = nmt_site_depth(site);
    uint64_t hash = 0;
    uint32_t fresh = 0;
    for (uint32_t index = nmt_reading_innermost(reading, site);
         fresh < depth && nmt_reading_is_frame(reading, index);
         index = nmt_reading_outwards(reading, index)) {
        if ((hasher->memos.at[index] & DEPTH_BITS) == depth - fresh) {
            hash = hasher->memos.at[index];
            break;
        }
        hasher->path[fresh++] = index;
    }
    while (fresh-- > 0) {
        const uint32_t index = hasher->path[fresh];
        hash = nmt_hash_word(hash, hash_code(hasher, reading->frames.at[index]));
        hash = hasher->memos.at[index] = (hash & ~DEPTH_BITS) | (depth - fresh);
    }
    return hash;
}

uint64_t *nmt_hash_stacks(struct nmt_stack_hasher *hasher, struct nmt_reading *reading)
{
    uint64_t *hashes = nmt_reading_allocate(reading, reading->sites.count, sizeof *hashes);
    reading->snapshot->out_of_memory |= hasher == NULL || !turn_to(hasher, reading);
    const size_t count = reading->snapshot->out_of_memory ? 0 : reading->sites.count;
    for (size_t i = 0; i < count; i++) {
        const uint32_t ahead = nmt_reading_innermost(
            reading, &reading->sites.at[NMT_MIN(i + NMT_PREFETCH_ROUNDS, count - 1)]);
        if (ahead < reading->frames.count) {
            __builtin_prefetch(&reading->frames.at[ahead]);
            __builtin_prefetch(&hasher->memos.at[ahead]);
        }
        hashes[i] = hash_stack(hasher, reading, &reading->sites.at[i]);
    }
    return hashes;
}
