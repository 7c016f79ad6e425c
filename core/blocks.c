#include "blocks.h"

enum { LEAF_WORDS = 1 << NMT_LEAF_BITS, LARGE_WORDS = 4 };
/* The words of a large block. */
enum { HEAD, OFFSET, LOW_SIZE, HIGH_SIZE };

/* A word of a table, by number, whether or not it exists yet. */
struct place {
    struct nmt_block_table *table;
    enum nmt_tier tier;
    uint64_t number;
};

static struct place place_of(struct nmt_block_table *table, enum nmt_tier tier, uintptr_t address)
{
    uint64_t granule = address >> nmt_granule_bits(tier);
    return (struct place){table, tier, tier == NMT_TIER_LARGE ? granule * LARGE_WORDS : granule};
}

static struct place beside(struct place place, int distance)
{
    place.number += (uint64_t)distance;
    return place;
}

static uint64_t tag_of(struct place place)
{
    return (place.number >> (NMT_LEAF_BITS + NMT_BRANCH_BITS)) * NMT_TIERS + place.tier;
}

static struct nmt_branch *_Atomic *root_of(struct place place)
{
    return &place.table->roots[tag_of(place) % NMT_BLOCK_TABLE_ROOTS];
}

NMT_INLINE struct nmt_branch *find_branch(struct nmt_branch *branch, uint64_t tag)
{
    while (branch != NULL && branch->tag != tag)
        branch = branch->next;
    return branch;
}

/* NULL if its leaf was never made. */
NMT_INLINE nmt_block_word *word_at(struct place place)
{
    /* Acquire, pairs with the CAS in make_branch(). */
    struct nmt_branch *first = atomic_load_explicit(root_of(place), memory_order_acquire);
    struct nmt_branch *branch = find_branch(first, tag_of(place));
    return branch != NULL ? nmt_branch_word(branch, place.number) : NULL;
}

static uint32_t read_word(struct place place)
{
    nmt_block_word *word = word_at(place);
    return word != NULL ? nmt_load(word) : 0;
}

static void link_branch(struct place place, struct nmt_branch *branch)
{
    if (place.tier > NMT_TIER_8)
        return;
    uintptr_t address = place.number << nmt_granule_bits(place.tier);
    struct nmt_branch_link *link = nmt_link_of(place.table, place.tier, address);
    struct nmt_branch *none = NULL;
    if (atomic_compare_exchange_strong(&link->branch, &none, branch))
        atomic_store(&link->tag, nmt_link_tag(place.tier, address));
}

/* Where two threads race to add a branch or a leaf, the loser's memory is lost. */
static struct nmt_branch *make_branch(struct place place)
{
    struct nmt_branch *first = atomic_load(root_of(place)), *fresh = NULL;
    do {
        struct nmt_branch *branch = find_branch(first, tag_of(place));
        if (branch != NULL)
            return branch;
        if (fresh == NULL && (fresh = nmt_own_sparse_memory(sizeof *fresh, 8192)) == NULL)
            return NULL;
        fresh->tag = tag_of(place);
        fresh->next = first;
        atomic_fetch_or(&place.table->used_tiers, 1 << place.tier);
    } while (!atomic_compare_exchange_strong(root_of(place), &first, fresh));
    link_branch(place, fresh);
    return fresh;
}

static nmt_block_word *make_word(struct place place)
{
    nmt_block_word *word = word_at(place);
    if (word != NULL)
        return word;
    struct nmt_branch *branch = make_branch(place);
    nmt_block_word *leaf = branch != NULL ? nmt_own_memory(LEAF_WORDS * sizeof *leaf) : NULL;
    if (leaf != NULL) {
        nmt_store(leaf, 0); /* a page that is read before it is written faults twice */
        nmt_block_word *none = NULL;
        atomic_compare_exchange_strong(
            &branch->leaves[place.number / LEAF_WORDS % NMT_COUNT_OF(branch->leaves)], &none, leaf);
    }
    return word_at(place);
}

/* The block whose first word is at place, and its address. */
NMT_INLINE struct nmt_block read_block(struct place place, uintptr_t *address)
{
    const nmt_block_word *word = word_at(place);
    uint32_t head = word != NULL ? nmt_load(word) : 0;
    struct nmt_block block = {head & UINT8_MAX, head >> NMT_WORD_TICKET_SHIFT};
    if (head == 0 || block.bytes == NMT_SPILL)
        return (struct nmt_block){0};
    if (place.tier == NMT_TIER_LARGE) {
        *address =
            (place.number / LARGE_WORDS << nmt_granule_bits(place.tier)) + nmt_load(&word[OFFSET]);
        block.bytes = (uint64_t)nmt_load(&word[HIGH_SIZE]) << 32 | nmt_load(&word[LOW_SIZE]);
        return block;
    }
    *address = place.number << nmt_granule_bits(place.tier) | (head >> 4 & 16);
    if (block.bytes == NMT_SIZE_SPILLED)
        block.bytes = read_word(beside(place, 1)) >> 8;
    return block;
}

static void erase_block(struct place place, struct nmt_block block)
{
    nmt_store(word_at(place), 0);
    if (place.tier != NMT_TIER_LARGE && block.bytes >= NMT_SIZE_SPILLED)
        nmt_store(word_at(beside(place, 1)), 0);
}

static struct nmt_block find_block(struct nmt_block_table *table, uintptr_t address,
                                   struct place *place)
{
    for (unsigned tiers = nmt_load(&table->used_tiers); tiers != 0; tiers &= tiers - 1) {
        uintptr_t found_address = 0;
        *place = place_of(table, (enum nmt_tier)__builtin_ctz(tiers), address);
        struct nmt_block block = read_block(*place, &found_address);
        if (block.ticket != NMT_NO_TICKET && found_address == address)
            return block;
    }
    return (struct nmt_block){0};
}

struct nmt_block nmt_blocks_find(struct nmt_block_table *table, uintptr_t address)
{
    struct place place;
    return find_block(table, address, &place);
}

struct nmt_block nmt_blocks_take(struct nmt_block_table *table, uintptr_t address)
{
    struct place place;
    struct nmt_block block = find_block(table, address, &place);
    if (block.ticket != NMT_NO_TICKET)
        erase_block(place, block);
    return block;
}

/* Makes the word, and frees it of any entry that reaches into it. */
static nmt_block_word *claim_word(struct place place, void (*on_stale)(struct nmt_block))
{
    nmt_block_word *word = make_word(place);
    if (word == NULL || nmt_load(word) == 0)
        return word;
    if ((nmt_load(word) & UINT8_MAX) == NMT_SPILL)
        place = beside(place, -1);
    uintptr_t address;
    struct nmt_block stale = read_block(place, &address);
    if (stale.ticket != NMT_NO_TICKET) {
        erase_block(place, stale);
        on_stale(stale);
    }
    return word;
}

static enum nmt_tier tier_of(struct nmt_block_table *table, uintptr_t address, uint64_t bytes)
{
    if (bytes >= NMT_LARGE_BLOCK_BYTES)
        return NMT_TIER_LARGE;
    if (address % 16 == 0 && !nmt_block_is_tiny(table, bytes))
        return NMT_TIER_32;
    return address % 8 == 0 ? NMT_TIER_8 : NMT_TIER_1;
}

bool nmt_blocks_put(struct nmt_block_table *table, uintptr_t address, struct nmt_block block,
                    void (*on_stale)(struct nmt_block))
{
    struct nmt_block stale = nmt_blocks_take(table, address);
    if (stale.ticket != NMT_NO_TICKET)
        on_stale(stale);

    struct place place = place_of(table, tier_of(table, address, block.bytes), address);
    nmt_block_word *word = claim_word(place, on_stale);
    if (word == NULL)
        return false;
    if (place.tier == NMT_TIER_LARGE) {
        nmt_store(&word[OFFSET], address % NMT_LARGE_BLOCK_BYTES);
        nmt_store(&word[LOW_SIZE], (uint32_t)block.bytes);
        nmt_store(&word[HIGH_SIZE], (uint32_t)(block.bytes >> 32));
    } else if (block.bytes >= NMT_SIZE_SPILLED) {
        nmt_block_word *spill = claim_word(beside(place, 1), on_stale);
        if (spill == NULL)
            return false;
        nmt_store(spill, (uint32_t)block.bytes << 8 | NMT_SPILL);
    }
    uint32_t size = (uint32_t)NMT_MIN(block.bytes, NMT_SIZE_SPILLED);
    nmt_store(word, nmt_block_head(address, block.ticket, size));
    return true;
}

typedef bool visitor(void *context, uintptr_t address, struct nmt_block block);

static bool visit_leaf(struct place first, visitor *visit, void *context)
{
    const nmt_block_word *leaf = word_at(first);
    int stride = first.tier == NMT_TIER_LARGE ? LARGE_WORDS : 1;
    for (int i = 0; leaf != NULL && i < LEAF_WORDS; i += stride) {
        if (nmt_load(&leaf[i]) == 0)
            continue;
        uintptr_t address;
        struct nmt_block block = read_block(beside(first, i), &address);
        if (block.ticket != NMT_NO_TICKET && !visit(context, address, block))
            return false;
    }
    return true;
}

void nmt_blocks_visit(struct nmt_block_table *table, visitor *visit, void *context)
{
    for (size_t root = 0; root < NMT_BLOCK_TABLE_ROOTS; root++) {
        for (struct nmt_branch *branch = atomic_load(&table->roots[root]); branch != NULL;
             branch = branch->next) {
            struct place first = {table, (enum nmt_tier)(branch->tag % NMT_TIERS),
                                  branch->tag / NMT_TIERS << (NMT_LEAF_BITS + NMT_BRANCH_BITS)};
            for (int leaf = 0; leaf < 1 << NMT_BRANCH_BITS; leaf++)
                if (!visit_leaf(beside(first, leaf * LEAF_WORDS), visit, context))
                    return;
        }
    }
}

/* The highest word below number that a branch of the tier has; UINT64_MAX if there is none. */
static uint64_t last_word_below(struct nmt_block_table *table, enum nmt_tier tier, uint64_t number)
{
    uint64_t end = 0;
    for (size_t root = tier; root < NMT_BLOCK_TABLE_ROOTS; root += NMT_TIERS) {
        for (struct nmt_branch *branch = atomic_load(&table->roots[root]); branch != NULL;
             branch = branch->next) {
            uint64_t its_end = (branch->tag / NMT_TIERS + 1) << (NMT_LEAF_BITS + NMT_BRANCH_BITS);
            if (its_end <= number && its_end > end)
                end = its_end;
        }
    }
    return end - 1;
}

/* The last block of a tier that starts from lowest to address. */
static struct nmt_block find_last(struct place place, uintptr_t lowest, uintptr_t address,
                                  uintptr_t *start)
{
    const uint64_t branch_words = UINT64_C(1) << (NMT_LEAF_BITS + NMT_BRANCH_BITS);
    const uint64_t stride = place.tier == NMT_TIER_LARGE ? LARGE_WORDS : 1;
    const uint64_t first = place_of(place.table, place.tier, lowest).number;
    for (;;) {
        place.number &= -stride;
        struct nmt_block block = read_block(place, start);
        if (block.ticket != NMT_NO_TICKET && *start <= address)
            return block;
        if (word_at(place) == NULL)
            place.number &= -(uint64_t)LEAF_WORDS;
        if (place.number <= first)
            return (struct nmt_block){0};
        place.number = place.number % branch_words != 0
                           ? place.number - 1
                           : last_word_below(place.table, place.tier, place.number);
        if (place.number == UINT64_MAX || place.number < first)
            return (struct nmt_block){0};
    }
}

struct nmt_block nmt_blocks_find_around(struct nmt_block_table *table, uintptr_t address,
                                        uintptr_t *start)
{
    for (enum nmt_tier tier = 0; tier < NMT_TIERS; tier++) {
        uintptr_t reach =
            tier == NMT_TIER_LARGE ? address : NMT_MIN(address, NMT_LARGE_BLOCK_BYTES);
        struct nmt_block block =
            find_last(place_of(table, tier, address), address - reach, address, start);
        if (block.ticket != NMT_NO_TICKET && address - *start < NMT_MAX(block.bytes, 1))
            return block;
    }
    return (struct nmt_block){0};
}
