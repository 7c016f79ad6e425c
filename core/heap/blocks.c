#include "heap/blocks.h"

#include "base/hash.h"
#include "ledger/own_memory.h"

enum {
    PIECE_WORDS = 1 << NMT_PIECE_BITS,
    PIECE_BYTES = PIECE_WORDS * sizeof(nmt_block_word),
    LEAST_LINKS = 256,
    MOST_LINKS_PER_PIECE = 32,
};

/* An unset link starts at 0, which leads to the first link alone. That one starts a piece later. */
#define NO_LINKS(word_bits)                                                                        \
    {                                                                                              \
        sizeof(struct nmt_piece_link), 0,                                                          \
        {                                                                                          \
            {                                                                                      \
                .start = (uintptr_t)1 << ((word_bits) + NMT_PIECE_BITS)                            \
            }                                                                                      \
        }                                                                                          \
    }

struct nmt_piece_links nmt_no_links[NMT_TIERS] = {NO_LINKS(10), NO_LINKS(5), NO_LINKS(3),
                                                  NO_LINKS(0)};

/* A word of a table, by number, whether or not it exists yet. */
struct place {
    struct nmt_block_table *table;
    enum nmt_tier tier;
    uint64_t number;
};

static const struct nmt_block_piece *piece_at(uint32_t offset)
{
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

#define EACH_PIECE(piece, table)                                                                   \
    for (const struct nmt_block_piece *piece = piece_at(atomic_load(&(table)->newest_piece));      \
         (piece) != NULL; (piece) = piece_at((piece)->older))

NMT_INLINE struct place place_of(struct nmt_block_table *table, enum nmt_tier tier,
                                 uintptr_t address)
{
    return (struct place){table, tier,
                          nmt_untagged(address) >> nmt_word_bits(tier) & -nmt_stride_of(tier)};
}

NMT_INLINE uintptr_t address_of(struct place place)
{
    return place.number << nmt_word_bits(place.tier);
}

NMT_INLINE struct place beside(struct place place, int distance)
{
    place.number += (uint64_t)distance;
    return place;
}

static uint64_t key_of(struct place place)
{
    return nmt_mix(place.number / PIECE_WORDS * NMT_TIERS + place.tier + 1);
}

/* False if another piece has its link. A null pointer must not be found in the cache. */
static bool try_link(struct nmt_piece_links *links, const struct nmt_block_piece *piece)
{
    const uintptr_t start = piece->first_number << nmt_word_bits(piece->tier);
    struct nmt_piece_link *link =
        links->at + nmt_link_offset(links, piece->tier, start) / sizeof *link;
    nmt_block_word *held = atomic_load(&link->words);
    if (start != 0 && links != &nmt_no_links[piece->tier] && held == NULL &&
        atomic_compare_exchange_strong(&link->words, &held, piece->words)) {
        atomic_store(&link->start, start);
        atomic_fetch_add(&links->count, 1);
        return true;
    }
    return start == 0 || held == piece->words;
}

/* A conflict gives the tier a larger cache, with the pieces that it has so far. */
static void grow_links(struct place place, struct nmt_piece_links *links)
{
    struct nmt_block_table *table = place.table;
    size_t count = NMT_MAX(2 * (links->mask / sizeof *links->at + 1), LEAST_LINKS);
    size_t most =
        MOST_LINKS_PER_PIECE * NMT_MAX(nmt_load(&table->piece_counts[place.tier]), LEAST_LINKS);
    struct nmt_piece_links *larger =
        count <= most ? nmt_own_memory(sizeof *links + count * sizeof *links->at) : NULL;
    if (larger == NULL)
        return;
    *larger = nmt_no_links[place.tier];
    larger->mask = (count - 1) * sizeof *links->at;
    EACH_PIECE (piece, table) {
        const struct place first = {table, piece->tier, piece->first_number};
        if (piece->tier == place.tier &&
            piece_at(nmt_hash_map_find(&table->pieces, key_of(first))) == piece)
            try_link(larger, piece);
    }
    atomic_compare_exchange_strong(&table->links[place.tier], &links, larger);
}

static NMT_NOINLINE nmt_block_word *unlinked_word_at(struct place place)
{
    const struct nmt_block_piece *piece =
        piece_at(nmt_hash_map_find(&place.table->pieces, key_of(place)));
    if (piece == NULL)
        return NULL;
    struct nmt_piece_links *links = atomic_load(&place.table->links[place.tier]);
    if (!try_link(links, piece))
        grow_links(place, links);
    return &piece->words[place.number % PIECE_WORDS];
}

/* NULL if its piece was never made. */
NMT_INLINE nmt_block_word *word_at(struct place place)
{
    nmt_block_word *word;
    return nmt_linked_word(place.table, place.tier, address_of(place), &word)
               ? word
               : unlinked_word_at(place);
}

NMT_INLINE nmt_block_word *word_after(struct place place, nmt_block_word *word)
{
    return NMT_LIKELY((place.number + 1) % PIECE_WORDS != 0) ? word + 1
                                                             : unlinked_word_at(beside(place, 1));
}

/* In quarters, judged by four samples. */
static unsigned density_of(struct place place)
{
    enum { SAMPLE_WORDS = 256 };
    place.number -= place.number % PIECE_WORDS;
    const nmt_block_word *words = word_at(place);
    unsigned quarters = 0;
    for (size_t start = PIECE_WORDS / 8; words != NULL && start < PIECE_WORDS;
         start += PIECE_WORDS / 4) {
        size_t i = 0;
        while (i < SAMPLE_WORDS && nmt_load(&words[start + i]) == 0)
            i++;
        quarters += i < SAMPLE_WORDS;
    }
    return quarters;
}

/* A piece is likely to be used as much as its neighbours are. If that is throughout, one call gets
 * its pages for far less than their faults would cost. */
static nmt_block_word *allocate_words(struct place place)
{
    unsigned below = density_of(beside(place, -PIECE_WORDS)),
             above = density_of(beside(place, PIECE_WORDS));
    unsigned quarters = NMT_MAX(below, above);
    nmt_block_word *words =
        nmt_own_sparse_memory(PIECE_BYTES, NMT_MAX(quarters * PIECE_BYTES / 4, 8192));
    if (words != NULL && quarters == 4)
        nmt_os_populate(words, PIECE_BYTES);
    return words;
}

/* A piece that loses the race for its place stays empty. */
static NMT_COLD void add_piece(struct place place)
{
    struct nmt_block_table *table = place.table;
    nmt_block_word *words = allocate_words(place);
    uint32_t offset = words != NULL
                          ? nmt_table_append(NMT_TABLE_PRIVATE, sizeof(struct nmt_block_piece),
                                             _Alignof(struct nmt_block_piece))
                          : NMT_TABLE_FULL;
    if (offset == NMT_TABLE_FULL)
        return;
    struct nmt_block_piece *piece = nmt_table_at(NMT_TABLE_PRIVATE, offset);
    *piece =
        (struct nmt_block_piece){words, place.number - place.number % PIECE_WORDS, place.tier, 0};
    while (!atomic_compare_exchange_weak(&table->newest_piece, &piece->older, offset)) {
    }
    const uintptr_t start = piece->first_number << nmt_word_bits(place.tier);
    const uintptr_t span = nmt_piece_span_bytes(place.tier);
    nmt_raise(&table->inverse_lowest, ~start);
    nmt_raise(&table->highest, start + span - 1);
    if (place.tier != NMT_TIER_LARGE)
        nmt_occupy(start, span + NMT_LARGE_BLOCK_BYTES, table->occupant);
    nmt_add(&table->piece_counts[place.tier], 1);
    atomic_fetch_or(&table->used_tiers, 1 << place.tier);
    nmt_hash_map_insert(&table->pieces, key_of(place), offset);
}

/* The word that a block's size has spilled into; if it has not, any word will do. So it does for
 * a visitor that sees a new block before the piece of its next word. */
NMT_INLINE nmt_block_word *spill_of(struct place place, nmt_block_word *word)
{
    if (place.tier == NMT_TIER_LARGE || (uint8_t)nmt_load(word) != NMT_SIZE_SPILLED)
        return word;
    return word_after(place, word) ?: word;
}

static NMT_COLD nmt_ticket whole_ticket(struct nmt_block_table *table, uintptr_t address,
                                        nmt_ticket top)
{
    struct nmt_block_table *low_bits = atomic_load(&table->low_bits);
    const nmt_ticket low = low_bits != NULL ? nmt_blocks_find(low_bits, address).ticket : 0;
    return low != 0 ? (top - NMT_FIRST_WIDE_TICKET) * NMT_FIRST_STUB + low - 1 : NMT_NO_TICKET;
}

/* The block whose first word this is, and its address. word may be NULL. */
NMT_INLINE struct nmt_block read_block(struct place place, nmt_block_word *word, uintptr_t *address)
{
    const uint32_t head = word != NULL ? nmt_load(word) : 0;
    if (head == 0)
        return (struct nmt_block){0};
    struct nmt_block block =
        nmt_block_decode(place.tier, head, word, spill_of(place, word), address_of(place), address);
    if (NMT_UNLIKELY(block.ticket >= NMT_FIRST_WIDE_TICKET))
        block.ticket = whole_ticket(place.table, *address, block.ticket);
    return block;
}

NMT_INLINE void erase_block(struct place place, nmt_block_word *word, uintptr_t address,
                            struct nmt_block block)
{
    nmt_block_erase(place.tier, word, spill_of(place, word), block);
    if (NMT_UNLIKELY(block.ticket >= NMT_FIRST_WIDE_TICKET))
        nmt_blocks_take(atomic_load(&place.table->low_bits), address);
}

/* The block that starts at address, if it is in this tier. */
NMT_INLINE struct nmt_block find_in_tier(struct nmt_block_table *table, enum nmt_tier tier,
                                         uintptr_t address, bool takes)
{
    if ((nmt_load(&table->used_tiers) & 1 << tier) == 0)
        return (struct nmt_block){0};
    uintptr_t found_address = 0;
    struct place place = place_of(table, tier, address);
    nmt_block_word *word = word_at(place);
    struct nmt_block block = read_block(place, word, &found_address);
    if (block.ticket == NMT_NO_TICKET || found_address != nmt_untagged(address))
        return (struct nmt_block){0};
    if (takes)
        erase_block(place, word, address, block);
    return block;
}

static struct nmt_block find_block(struct nmt_block_table *table, uintptr_t address, bool takes)
{
    static const enum nmt_tier order[] = {NMT_TIER_32, NMT_TIER_LARGE, NMT_TIER_8, NMT_TIER_1};
    struct nmt_block block = {0};
#pragma GCC unroll 4
    for (size_t i = 0; i < NMT_TIERS; i++)
        if ((block = find_in_tier(table, order[i], address, takes)).ticket != NMT_NO_TICKET)
            break;
    return block;
}

struct nmt_block nmt_blocks_find(struct nmt_block_table *table, uintptr_t address)
{
    return find_block(table, address, false);
}

struct nmt_block nmt_blocks_take(struct nmt_block_table *table, uintptr_t address)
{
    return find_block(table, address, true);
}

struct nmt_block nmt_blocks_find_large(struct nmt_block_table *table, uintptr_t address,
                                       uintptr_t *start)
{
    struct place place = place_of(table, NMT_TIER_LARGE, address);
    return read_block(place, word_at(place), start);
}

/* Makes the word, and frees it of any entry that reaches into it. */
static nmt_block_word *claim_word(struct place place, nmt_stale_function *on_stale, void *context)
{
    nmt_block_word *word = word_at(place);
    if (word == NULL) {
        add_piece(place);
        word = word_at(place);
    }
    if (word == NULL || nmt_load(word) == 0)
        return word;
    if ((uint8_t)nmt_load(word) == NMT_SPILL)
        place = beside(place, -1);
    uintptr_t address = 0;
    struct nmt_block stale = read_block(place, word_at(place), &address);
    if (stale.ticket != NMT_NO_TICKET) {
        erase_block(place, word_at(place), address, stale);
        if (on_stale != NULL)
            on_stale(context, stale);
    }
    return word;
}

struct nmt_block_table *nmt_block_table_make(uint16_t occupant)
{
    struct nmt_block_table *table = nmt_own_memory(sizeof *table);
    if (table != NULL) {
        *table = (struct nmt_block_table)NMT_EMPTY_BLOCK_TABLE;
        table->occupant = occupant;
    }
    return table;
}

/* Stores the low bits of a wide ticket, and leaves what stands for the rest. */
static NMT_COLD bool narrow(struct nmt_block_table *table, uintptr_t address,
                            struct nmt_block *block)
{
    if (atomic_load(&table->low_bits) == NULL)
        atomic_compare_exchange_strong(&table->low_bits, &(struct nmt_block_table *){NULL},
                                       nmt_block_table_make(table->occupant));
    const struct nmt_block low = {block->bytes, block->ticket % NMT_FIRST_STUB + 1};
    block->ticket = NMT_FIRST_WIDE_TICKET + block->ticket / NMT_FIRST_STUB;
    return atomic_load(&table->low_bits) != NULL &&
           nmt_blocks_put(atomic_load(&table->low_bits), address, low, NULL, NULL);
}

bool nmt_blocks_put(struct nmt_block_table *table, uintptr_t address, struct nmt_block block,
                    nmt_stale_function *on_stale, void *context)
{
    NMT_ASSERT(block.ticket != NMT_NO_TICKET && block.ticket / NMT_FIRST_STUB < 32);
    const struct place place = place_of(table, nmt_tier_of(table, address, block.bytes), address);
    struct nmt_block stale = nmt_blocks_take(table, address); /* in any tier */
    if (NMT_UNLIKELY(stale.ticket != NMT_NO_TICKET) && on_stale != NULL)
        on_stale(context, stale);
    nmt_block_word *word = claim_word(place, on_stale, context), *next = word;
    if (word != NULL && place.tier != NMT_TIER_LARGE && block.bytes >= NMT_SIZE_SPILLED)
        next = claim_word(beside(place, 1), on_stale, context);
    if (next == NULL || (block.ticket >= NMT_FIRST_WIDE_TICKET && !narrow(table, address, &block)))
        return false;
    if (place.tier == NMT_TIER_LARGE) {
        nmt_occupy(address, block.bytes, table->occupant);
        nmt_raise(&table->reach_bytes, block.bytes);
    }
    nmt_block_write(place.tier, word, next, address, block);
    return true;
}

/* A bit for each of 64 words that is not empty. A branch on each word would often be mispredicted.
 */
static uint64_t used_words(nmt_block_word *words, uint64_t stride)
{
    uint64_t used = 0;
    for (uint64_t i = 64; i-- > 0;)
        used = 2 * used + (nmt_load(&words[i * stride]) != 0);
    return used;
}

void nmt_blocks_visit(struct nmt_block_table *table,
                      bool (*visit)(void *context, uintptr_t address, struct nmt_block block),
                      void *context)
{
    EACH_PIECE (piece, table) {
        const uint64_t stride = nmt_stride_of(piece->tier);
        for (uint64_t first = 0; first < PIECE_WORDS; first += 64 * stride) {
            for (uint64_t used = used_words(piece->words + first, stride); used != 0;
                 used &= used - 1) {
                const uint64_t i = first + (uint64_t)__builtin_ctzll(used) * stride;
                uintptr_t address = 0;
                struct place place = {table, piece->tier, piece->first_number + i};
                struct nmt_block block = read_block(place, &piece->words[i], &address);
                if (block.ticket != NMT_NO_TICKET && !visit(context, address, block))
                    return;
            }
        }
    }
}

/* The end of the tier's last piece below a place; 0 if there is none. */
static uint64_t end_of_piece_below(struct place place)
{
    uint64_t end = 0;
    EACH_PIECE (piece, place.table) {
        if (piece->tier == place.tier && piece->first_number + PIECE_WORDS <= place.number)
            end = NMT_MAX(end, piece->first_number + PIECE_WORDS);
    }
    return end;
}

/* The last block of a tier that starts from lowest to address. */
static struct nmt_block find_last(struct place place, uintptr_t lowest, uintptr_t address,
                                  uintptr_t *start)
{
    const uint64_t stride = nmt_stride_of(place.tier),
                   first = place_of(place.table, place.tier, lowest).number;
    for (;;) {
        nmt_block_word *word = word_at(place);
        const uint64_t last = NMT_MAX(first, place.number - place.number % PIECE_WORDS);
        for (; word != NULL && place.number > last && nmt_load(word) == 0; word -= stride)
            place.number -= stride;
        struct nmt_block block = read_block(place, word, start);
        if (block.ticket != NMT_NO_TICKET && *start <= address)
            return block;
        if (word == NULL && first < place.number - place.number % PIECE_WORDS)
            place.number = end_of_piece_below(place);
        else if (word == NULL)
            break;
        if (place.number <= first)
            break;
        place.number -= stride;
    }
    return (struct nmt_block){0};
}

NMT_INLINE bool holds(struct nmt_block block, uintptr_t start, uintptr_t address)
{
    return block.ticket != NMT_NO_TICKET && address - start < NMT_MAX(block.bytes, 1);
}

/* The way back to the start of a large block is long, so the last one found nearby is tried first.
 */
enum { HINTS = 1024, HINT_BYTES = 64 << 10 };
static _Atomic uintptr_t hints[HINTS];

struct nmt_block nmt_blocks_find_around(struct nmt_block_table *table, uintptr_t address,
                                        uintptr_t *start)
{
    address = nmt_untagged(address);
    const uint64_t reach = NMT_MAX(nmt_load(&table->reach_bytes), NMT_OCCUPANCY_BYTES);
    const uintptr_t lowest =
        NMT_MAX(address - NMT_MIN(address, reach), ~nmt_load(&table->inverse_lowest));
    const bool is_in_range = lowest <= address && lowest <= nmt_load(&table->highest);
    if (!is_in_range)
        return (struct nmt_block){0};
    *start = 0;
    _Atomic uintptr_t *hint = &hints[address / HINT_BYTES % HINTS];
    struct nmt_block block = {0};
    if (address - nmt_load(hint) < reach)
        block = nmt_blocks_find_large(table, nmt_load(hint), start);
    for (enum nmt_tier tier = NMT_TIERS; !holds(block, *start, address);) {
        if (tier-- == 0)
            return (struct nmt_block){0};
        if ((nmt_load(&table->used_tiers) & 1 << tier) == 0)
            continue;
        const uintptr_t first =
            tier == NMT_TIER_LARGE ? lowest : address - NMT_MIN(address, NMT_LARGE_BLOCK_BYTES);
        block = find_last(place_of(table, tier, address), first, address, start);
        if (tier == NMT_TIER_LARGE && holds(block, *start, address))
            nmt_store(hint, *start);
    }
    return block;
}
