/* A block table maps the address of a live block to its ticket and size, without touching the
 * block.
 *
 * It is direct-mapped: each granule of addresses has a 32-bit word, in pieces that are made on
 * demand. A block goes to the coarsest tier in which no other live block can start in its granule.
 * So its words are its own while it lives, and the allocator orders one owner before the next: no
 * access to a word needs a lock or a fence.
 *
 *   granule  takes                                                     costs
 *   4 KiB    blocks of 4 KiB or more, in four words                    0.4% of their addresses
 *   32       16-aligned blocks over 16 bytes, or known to be spaced    12.5%
 *   8, 1     the rest, by their alignment                              50%, 400%
 *
 * A word holds bit 4 of the address, the ticket and the size. A larger size spills into the next
 * word, whose granule the block covers. The rare ticket that is too wide leaves its low bits in a
 * second table.
 *
 * An address that is passed in may have a tag. One that comes out has none.
 *
 * Tools read the tables from outside, so NMT_LEDGER_VERSION covers their layout. */
#ifndef NMT_HEAP_BLOCKS_H
#define NMT_HEAP_BLOCKS_H

#include "heap/occupancy.h"
#include "ledger/hash_map.h"
#include "thread/streak.h"

enum nmt_tier { NMT_TIER_LARGE, NMT_TIER_32, NMT_TIER_8, NMT_TIER_1, NMT_TIERS };

enum {
    NMT_TINY_BYTES = 16,
    NMT_LARGE_BLOCK_BYTES = 4096,
    NMT_SIZE_SPILLED = NMT_SMALL_BYTES, /* in place of a size: it is in the next word */
    NMT_SPILL = 255,                    /* marks that next word */
    NMT_PIECE_BITS = 15,                /* of the number of words in a piece */
};

/* A word has 23 bits for a ticket. The highest values stand for the top bits of a wider one. */
#define NMT_FIRST_WIDE_TICKET (2 * NMT_FIRST_STUB - 32)

typedef _Atomic uint32_t nmt_block_word;

/* In NMT_TABLE_PRIVATE. */
struct nmt_block_piece {
    nmt_block_word *words;
    uint64_t first_number; /* of its words, among all that the tier could have */
    enum nmt_tier tier;
    uint32_t older;
};

/* A direct-mapped cache of one tier's pieces. Each link is set once. Until then its start is an
 * address that belongs to another link, so every lookup misses. */
struct nmt_piece_links {
    _Alignas(16) uintptr_t mask; /* of a byte offset in at */
    _Atomic uint32_t count;      /* of the links that are set */
    struct nmt_piece_link {
        _Alignas(16) _Atomic uintptr_t start; /* set last */
        nmt_block_word *_Atomic words;
    } at[2]; /* or more */
};

extern NMT_HIDDEN struct nmt_piece_links nmt_no_links[NMT_TIERS];

struct nmt_block_table {
    struct nmt_piece_links *_Atomic links[NMT_TIERS];
    /* The smallest block that goes to the tier of 32 bytes: 0 if the allocator keeps the starts of
     * its blocks that far apart, however small they are. */
    _Atomic uint64_t least_spaced_bytes;
    _Atomic uint8_t used_tiers; /* a bit for each */
    uint16_t occupant;          /* see occupancy.h */
    _Atomic uint32_t newest_piece, piece_counts[NMT_TIERS];
    /* Each block starts from ~inverse_lowest to highest, and is no larger than reach_bytes or than
     * NMT_OCCUPANCY_BYTES. All three only rise. */
    _Atomic uint64_t inverse_lowest, highest, reach_bytes;
    struct nmt_block_table *_Atomic low_bits;
    struct nmt_hash_map pieces;
};

#define NMT_EMPTY_BLOCK_TABLE                                                                      \
    {                                                                                              \
        {nmt_no_links, nmt_no_links + 1, nmt_no_links + 2, nmt_no_links + 3},                      \
            .least_spaced_bytes = NMT_TINY_BYTES + 1, .occupant = NMT_ANY_OCCUPANT                 \
    }

struct nmt_block {
    uint64_t bytes;
    nmt_ticket ticket; /* NMT_NO_TICKET if there is no block */
};

/* Of the addresses that one word stands for. */
NMT_INLINE unsigned nmt_word_bits(enum nmt_tier tier)
{
    return (const uint8_t[NMT_TIERS]){10, 5, 3, 0}[tier];
}

NMT_INLINE uintptr_t nmt_piece_span_bytes(enum nmt_tier tier)
{
    return (uintptr_t)1 << (nmt_word_bits(tier) + NMT_PIECE_BITS);
}

NMT_INLINE uintptr_t nmt_link_offset(const struct nmt_piece_links *links, enum nmt_tier tier,
                                     uintptr_t address)
{
    return address / (nmt_piece_span_bytes(tier) / sizeof *links->at) & links->mask;
}

/* A field of the link at a byte offset. In this form the compiler needs no address of the link. */
#define NMT_LINK(links, offset, field)                                                             \
    ((__typeof__(&(links)->at->field))((char *)&(links)->at->field + (offset)))

/* The word of an address, if that is aligned for the tier and the cache leads to it. */
NMT_INLINE bool nmt_linked_word(struct nmt_block_table *table, enum nmt_tier tier,
                                uintptr_t address, nmt_block_word **word)
{
    const uintptr_t alignment = (const uint8_t[NMT_TIERS]){1, 16, 8, 1}[tier];
    /* This acquire and the fence pair with the stores in try_link(). */
    struct nmt_piece_links *links = atomic_load_explicit(&table->links[tier], memory_order_acquire);
    const uintptr_t link = nmt_link_offset(links, tier, address);
    uintptr_t offset = nmt_untagged(address) - nmt_load_plain(NMT_LINK(links, link, start));
    if (NMT_UNLIKELY((offset & ~(nmt_piece_span_bytes(tier) - alignment)) != 0))
        return false;
    nmt_acquire_fence();
    *word = &nmt_load_plain(NMT_LINK(links, link, words))[offset >> nmt_word_bits(tier)];
    return true;
}

/* A word is the ticket and the size, XORed with this. Two addresses that share a word differ in bit
 * 4 alone, which becomes the sign. */
NMT_INLINE uint32_t nmt_address_bit(enum nmt_tier tier, uintptr_t address)
{
    return tier == NMT_TIER_32 ? (uint32_t)address << 27 : 0;
}

_Static_assert(NMT_TICKET_BITS + 1 == 23, "a ticket lies between a word's sign and its size");

/* Finds the word of an address in the usual tier, and its entry: a ticket times 256, plus a size,
 * if a block starts there. It declines for a null pointer. */
NMT_INLINE bool nmt_blocks_peek(struct nmt_block_table *table, uintptr_t address,
                                nmt_block_word **word, uint32_t *entry)
{
    if (!nmt_linked_word(table, NMT_TIER_32, address, word))
        return false;
    *entry = nmt_load_plain(*word) ^ nmt_address_bit(NMT_TIER_32, address);
    return true;
}

NMT_INLINE uint32_t nmt_block_entry(struct nmt_block block)
{
    return block.ticket << 8 | (uint32_t)block.bytes;
}

/* False if it is empty, of the other address, or has a ticket from end up. */
NMT_INLINE bool nmt_entry_is_below(uint32_t entry, nmt_ticket end)
{
    return NMT_LIKELY(entry - (1 << 8) < (end - 1) << 8);
}

/* These two are false for a stub. */
NMT_INLINE bool nmt_entry_is_small(uint32_t entry)
{
    return nmt_entry_is_below(entry, NMT_FIRST_STUB) &&
           NMT_LIKELY((uint8_t)entry < NMT_SIZE_SPILLED);
}

NMT_INLINE bool nmt_entry_has_spilled(uint32_t entry)
{
    return nmt_entry_is_below(entry, NMT_FIRST_STUB) && (uint8_t)entry == NMT_SIZE_SPILLED;
}

NMT_INLINE bool nmt_entry_has_stub(uint32_t entry)
{
    return entry >> 8 >= NMT_FIRST_STUB && entry >> 8 < NMT_FIRST_WIDE_TICKET;
}

NMT_INLINE struct nmt_block nmt_entry_block(uint32_t entry)
{
    return (struct nmt_block){(uint8_t)entry, entry >> 8};
}

NMT_INLINE void nmt_blocks_clear(nmt_block_word *word)
{
    nmt_store(word, 0);
}

/* The words of a large block. */
enum { NMT_HEAD, NMT_OFFSET, NMT_LOW_SIZE, NMT_HIGH_SIZE, NMT_LARGE_WORDS };

NMT_INLINE uint64_t nmt_stride_of(enum nmt_tier tier)
{
    return tier == NMT_TIER_LARGE ? NMT_LARGE_WORDS : 1;
}

NMT_INLINE enum nmt_tier nmt_tier_of(struct nmt_block_table *table, uintptr_t address,
                                     uint64_t bytes)
{
    if (bytes >= NMT_LARGE_BLOCK_BYTES)
        return NMT_TIER_LARGE;
    if (address % 16 == 0 && bytes >= nmt_load_plain(&table->least_spaced_bytes))
        return NMT_TIER_32;
    return address % 8 == 0 ? NMT_TIER_8 : NMT_TIER_1;
}

NMT_INLINE uint32_t nmt_spill_word(uint64_t bytes)
{
    return (uint32_t)bytes << 8 | NMT_SPILL;
}

/* In these three, word is the first of the address in its tier, and next is the word after it. */

NMT_INLINE void nmt_block_write(enum nmt_tier tier, nmt_block_word *word, nmt_block_word *next,
                                uintptr_t address, struct nmt_block block)
{
    if (tier == NMT_TIER_LARGE) {
        nmt_store(&word[NMT_OFFSET], address % NMT_LARGE_BLOCK_BYTES);
        nmt_store(&word[NMT_LOW_SIZE], (uint32_t)block.bytes);
        nmt_store(&word[NMT_HIGH_SIZE], (uint32_t)(block.bytes >> 32));
    } else if (block.bytes >= NMT_SIZE_SPILLED) {
        nmt_store(next, nmt_spill_word(block.bytes));
    }
    block.bytes = NMT_MIN(block.bytes, NMT_SIZE_SPILLED);
    nmt_store(word, nmt_block_entry(block) ^ nmt_address_bit(tier, address));
}

/* False unless a block starts at the address, and has a ticket below end. */
NMT_INLINE bool nmt_block_read(enum nmt_tier tier, nmt_block_word *word, nmt_block_word *next,
                               uintptr_t address, nmt_ticket end, struct nmt_block *block)
{
    uint32_t entry = nmt_load(word) ^ nmt_address_bit(tier, address);
    if (!nmt_entry_is_below(entry, end) || (uint8_t)entry == NMT_SPILL ||
        (tier == NMT_TIER_LARGE && nmt_load(&word[NMT_OFFSET]) != address % NMT_LARGE_BLOCK_BYTES))
        return false;
    *block = nmt_entry_block(entry);
    if (tier == NMT_TIER_LARGE)
        block->bytes =
            (uint64_t)nmt_load(&word[NMT_HIGH_SIZE]) << 32 | nmt_load(&word[NMT_LOW_SIZE]);
    else if (block->bytes == NMT_SIZE_SPILLED)
        block->bytes = nmt_load(next) >> 8;
    return true;
}

/* The block, if any, that starts in the granule at base, and its address. head is from word. */
NMT_INLINE struct nmt_block nmt_block_decode(enum nmt_tier tier, uint32_t head,
                                             nmt_block_word *word, nmt_block_word *next,
                                             uintptr_t base, uintptr_t *address)
{
    struct nmt_block block = {0};
    *address = base + (tier == NMT_TIER_LARGE ? nmt_load(&word[NMT_OFFSET]) : (head >> 31) * 16);
    nmt_block_read(tier, word, next, *address, 2 * NMT_FIRST_STUB, &block);
    return block;
}

NMT_INLINE void nmt_block_erase(enum nmt_tier tier, nmt_block_word *word, nmt_block_word *next,
                                struct nmt_block block)
{
    nmt_store(word, 0);
    if (tier != NMT_TIER_LARGE && block.bytes >= NMT_SIZE_SPILLED)
        nmt_store(next, 0);
}

NMT_INLINE bool nmt_word_has_next(enum nmt_tier tier, uintptr_t address)
{
    return NMT_LIKELY((~address & (nmt_piece_span_bytes(tier) - (1 << nmt_word_bits(tier)))) != 0);
}

/* A block's first word, if the cache leads to it and the next word follows it in memory. */
NMT_INLINE bool nmt_linked_words(struct nmt_block_table *table, enum nmt_tier tier,
                                 uintptr_t address, nmt_block_word **word)
{
    if (tier == NMT_TIER_LARGE)
        return nmt_linked_word(table, tier, address & -(uintptr_t)NMT_LARGE_BLOCK_BYTES, word);
    return nmt_linked_word(table, tier, address, word) && nmt_word_has_next(tier, address);
}

NMT_INLINE bool nmt_tier_take_fast(struct nmt_block_table *table, enum nmt_tier tier,
                                   uintptr_t address, struct nmt_block *block)
{
    nmt_block_word *word;
    if (!nmt_linked_words(table, tier, address, &word) ||
        !nmt_block_read(tier, word, word + 1, address, NMT_FIRST_WIDE_TICKET, block))
        return false;
    nmt_block_erase(tier, word, word + 1, *block);
    return true;
}

NMT_INLINE bool nmt_tier_put_fast(struct nmt_block_table *table, enum nmt_tier tier,
                                  uintptr_t address, struct nmt_block block)
{
    nmt_block_word *word;
    if (!nmt_linked_words(table, tier, address, &word) || NMT_UNLIKELY(nmt_load(word) != 0) ||
        (tier != NMT_TIER_LARGE && block.bytes >= NMT_SIZE_SPILLED && nmt_load(word + 1) != 0))
        return false;
    nmt_block_write(tier, word, word + 1, address, block);
    return true;
}

/* nmt_blocks_take() and nmt_blocks_put() for blocks of any size, with no call. They decline where
 * the cache of links does not do, or something is in the way. */

NMT_INLINE bool nmt_blocks_take_fast(struct nmt_block_table *table, uintptr_t address,
                                     struct nmt_block *block)
{
    return nmt_tier_take_fast(table, NMT_TIER_32, address, block) ||
           nmt_tier_take_fast(table, NMT_TIER_LARGE, address, block) ||
           nmt_tier_take_fast(table, NMT_TIER_8, address, block);
}

/* Not for a wide ticket. */
NMT_INLINE bool nmt_blocks_put_fast(struct nmt_block_table *table, uintptr_t address,
                                    struct nmt_block block)
{
    nmt_block_word *hiding; /* a stale entry there would be found first */
    switch (nmt_tier_of(table, address, block.bytes)) {
    case NMT_TIER_32:
        return nmt_tier_put_fast(table, NMT_TIER_32, address, block);
    case NMT_TIER_8:
        return nmt_tier_put_fast(table, NMT_TIER_8, address, block);
    case NMT_TIER_LARGE:
        return nmt_is_open_to_anyone(address, block.bytes) &&
               !(nmt_linked_word(table, NMT_TIER_32, address, &hiding) && nmt_load(hiding) != 0) &&
               nmt_tier_put_fast(table, NMT_TIER_LARGE, address, block);
    default:
        return false;
    }
}

/* A miss in the cache tells nothing unless that has all pieces. */
NMT_INLINE bool nmt_tier_may_hold(struct nmt_block_table *table, enum nmt_tier tier,
                                  uintptr_t address)
{
    const bool is_complete =
        nmt_load(&atomic_load(&table->links[tier])->count) == nmt_load(&table->piece_counts[tier]);
    nmt_block_word *word;
    if (!nmt_linked_word(
            table, tier,
            tier == NMT_TIER_LARGE ? address & -(uintptr_t)NMT_LARGE_BLOCK_BYTES : address, &word))
        return !is_complete;
    return nmt_load(word) != 0 && (tier != NMT_TIER_LARGE ||
                                   nmt_load(&word[NMT_OFFSET]) == address % NMT_LARGE_BLOCK_BYTES);
}

/* Whether another tier than that of a vacancy might have a block at the address. */
NMT_INLINE bool nmt_blocks_may_hold(struct nmt_block_table *table, uintptr_t address)
{
    const unsigned tiers = nmt_load_plain(&table->used_tiers);
    return NMT_UNLIKELY(tiers != 1 << NMT_TIER_32) &&
           (tiers >> NMT_TIER_1 != 0 || nmt_tier_may_hold(table, NMT_TIER_32, address) ||
            nmt_tier_may_hold(table, NMT_TIER_8, address) ||
            nmt_tier_may_hold(table, NMT_TIER_LARGE, address));
}

/* nmt_blocks_put() in two halves, for a block of under 4 KiB whose ticket is yet to be found. */
struct nmt_vacancy {
    nmt_block_word *word;
    uint32_t rest; /* what the word gets beside the ticket */
};

/* If true, nmt_blocks_fill() or nmt_blocks_vacate() follows. It declines for a null pointer. */
NMT_INLINE bool nmt_blocks_vacancy(struct nmt_block_table *table, uintptr_t address, uint64_t bytes,
                                   struct nmt_vacancy *out)
{
    if (NMT_LIKELY(bytes - nmt_load_plain(&table->least_spaced_bytes) <
                   NMT_SIZE_SPILLED - NMT_TINY_BYTES - 1)) {
        out->rest = nmt_address_bit(NMT_TIER_32, address) | (uint32_t)bytes;
        return nmt_linked_word(table, NMT_TIER_32, address, &out->word) &&
               NMT_LIKELY(nmt_load_plain(out->word) < 1 << 8); /* empty, in one instruction */
    }
    if (bytes <= NMT_TINY_BYTES) {
        out->rest = (uint32_t)bytes;
        return nmt_linked_word(table, NMT_TIER_8, address, &out->word) && nmt_load(out->word) == 0;
    }
    if (bytes >= NMT_LARGE_BLOCK_BYTES ||
        !nmt_linked_words(table, NMT_TIER_32, address, &out->word) ||
        (nmt_load(out->word) | nmt_load(out->word + 1)) != 0)
        return false;
    out->rest = nmt_address_bit(NMT_TIER_32, address) | (uint32_t)NMT_MIN(bytes, NMT_SIZE_SPILLED);
    if (bytes >= NMT_SIZE_SPILLED)
        nmt_store(out->word + 1, nmt_spill_word(bytes));
    return true;
}

NMT_INLINE void nmt_blocks_fill(struct nmt_vacancy vacancy, uint32_t ticket_bits)
{
    nmt_store(vacancy.word, ticket_bits + vacancy.rest);
}

NMT_INLINE void nmt_blocks_vacate(struct nmt_vacancy vacancy, uint64_t bytes)
{
    nmt_block_erase(NMT_TIER_32, vacancy.word, vacancy.word + 1,
                    (struct nmt_block){.bytes = bytes});
}

/* An empty table, for good; or NULL. */
struct nmt_block_table *nmt_block_table_make(uint16_t occupant);

typedef void nmt_stale_function(void *context, struct nmt_block block);

/* Adds a block; false if there is no room. An entry in its way must be that of a block whose free
 * went unseen: each is removed and passed to on_stale, unless that is NULL. */
bool nmt_blocks_put(struct nmt_block_table *table, uintptr_t address, struct nmt_block block,
                    nmt_stale_function *on_stale, void *context);

/* The block that starts at address. nmt_blocks_take() also removes it. */
struct nmt_block nmt_blocks_find(struct nmt_block_table *table, uintptr_t address);
struct nmt_block nmt_blocks_take(struct nmt_block_table *table, uintptr_t address);

/* The block of 4 KiB or more that starts in the same 4 KiB as address, and its start. */
struct nmt_block nmt_blocks_find_large(struct nmt_block_table *table, uintptr_t address,
                                       uintptr_t *start);

/* The block that holds address, and its start. Takes up to some microseconds. */
struct nmt_block nmt_blocks_find_around(struct nmt_block_table *table, uintptr_t address,
                                        uintptr_t *start);

/* Calls visit for each block that is live throughout, in no order, until it returns false. It may
 * take the block. Blocks that come or go meanwhile may be missed, or seen with a wrong size. */
void nmt_blocks_visit(struct nmt_block_table *table,
                      bool (*visit)(void *context, uintptr_t address, struct nmt_block block),
                      void *context);

#endif
