/* A block table maps the address of a live block to its ticket and size, without touching the
 * block.
 *
 * It is direct-mapped: each granule of addresses has a 32-bit word, in leaves that are made on
 * demand. A block goes to the coarsest tier in which no other live block can start in its granule.
 * So its words are its own while it lives, and the allocator orders one owner before the next: no
 * access here needs a lock or a fence.
 *
 *   granule  takes                                                     costs
 *   4 KiB    blocks of 4 KiB or more, in four words                    0.4% of their addresses
 *   32       16-aligned blocks over 16 bytes, and all of glibc's       12.5%
 *   8, 1     the rest, by their alignment                              50%, 400%
 *
 * A word holds the ticket, bit 4 of the address, and the size. A larger size spills into the next
 * word, whose granule the block covers. Zeroed memory is an empty table. */
#ifndef NMT_BLOCKS_H
#define NMT_BLOCKS_H

#include "ledger/table.h"

enum nmt_tier { NMT_TIER_32, NMT_TIER_8, NMT_TIER_1, NMT_TIER_LARGE, NMT_TIERS };

enum {
    NMT_TINY_BYTES = 16,
    NMT_LARGE_BLOCK_BYTES = 4096,
    NMT_SIZE_SPILLED = 254, /* in place of a size: it is in the next word */
    NMT_SPILL = 255,        /* marks that next word */
    NMT_WORD_TICKET_SHIFT = 32 - NMT_TICKET_BITS,
    NMT_LEAF_BITS = 10,
    NMT_BRANCH_BITS = 12,
    NMT_BLOCK_TABLE_ROOTS = 1024,
};

typedef _Atomic uint32_t nmt_block_word;

struct nmt_branch {
    nmt_block_word *_Atomic leaves[1 << NMT_BRANCH_BITS];
    uint64_t tag; /* the rest of the word number, and the tier */
    struct nmt_branch *next;
};

struct nmt_block_table {
    /* In two tiers, the short way to a branch, for the first that wants the place. */
    struct nmt_branch_link {
        _Atomic uintptr_t tag; /* set last */
        struct nmt_branch *_Atomic branch;
    } links[NMT_TIER_8 + 1][NMT_BLOCK_TABLE_ROOTS];
    /* NMT_TINY_BYTES + 1 if the allocator keeps the starts of its blocks 32 bytes apart, however
     * small they are; otherwise 0. A number, so that no branch depends on a block's size. */
    _Atomic uint64_t spacing_bytes;
    _Atomic uint8_t used_tiers; /* a bit for each */
    struct nmt_branch *_Atomic roots[NMT_BLOCK_TABLE_ROOTS];
};

struct nmt_block {
    uint64_t bytes;
    nmt_ticket ticket; /* NMT_NO_TICKET if there is no block */
};

NMT_INLINE unsigned nmt_granule_bits(enum nmt_tier tier)
{
    return (const uint8_t[NMT_TIERS]){5, 3, 0, 12}[tier];
}

NMT_INLINE unsigned nmt_branch_bits(enum nmt_tier tier)
{
    return nmt_granule_bits(tier) + NMT_LEAF_BITS + NMT_BRANCH_BITS;
}

/* The same for all the addresses of one branch that are aligned for its tier, and for no other. */
NMT_INLINE uintptr_t nmt_link_tag(enum nmt_tier tier, uintptr_t address)
{
    return address | (((uintptr_t)1 << nmt_branch_bits(tier)) - (tier == NMT_TIER_32 ? 16 : 8));
}

NMT_INLINE struct nmt_branch_link *nmt_link_of(struct nmt_block_table *table, enum nmt_tier tier,
                                               uintptr_t address)
{
    return &table->links[tier][(address >> nmt_branch_bits(tier)) % NMT_BLOCK_TABLE_ROOTS];
}

/* NULL if its leaf was never made. */
NMT_INLINE nmt_block_word *nmt_branch_word(struct nmt_branch *branch, uint64_t number)
{
    /* Acquire, pairs with the CAS in make_word(). */
    nmt_block_word *leaf = atomic_load_explicit(
        &branch->leaves[(number >> NMT_LEAF_BITS) % (1 << NMT_BRANCH_BITS)], memory_order_acquire);
    return NMT_LIKELY(leaf != NULL) ? &leaf[number % (1 << NMT_LEAF_BITS)] : NULL;
}

/* The word of an address, if the short way leads to it. */
NMT_INLINE nmt_block_word *nmt_linked_word(struct nmt_block_table *table, enum nmt_tier tier,
                                           uintptr_t address)
{
    struct nmt_branch_link *link = nmt_link_of(table, tier, address);
    /* Acquire, pairs with the store in link_branch(). */
    if (NMT_UNLIKELY(atomic_load_explicit(&link->tag, memory_order_acquire) !=
                     nmt_link_tag(tier, address)))
        return NULL;
    return nmt_branch_word(nmt_load(&link->branch), address >> nmt_granule_bits(tier));
}

NMT_INLINE uint32_t nmt_block_head(uintptr_t address, nmt_ticket ticket, uint32_t size)
{
    return ticket << NMT_WORD_TICKET_SHIFT | (uint32_t)(address & 16) << 4 | size;
}

NMT_INLINE bool nmt_block_is_tiny(struct nmt_block_table *table, uint64_t bytes)
{
    return bytes + nmt_load(&table->spacing_bytes) <= NMT_TINY_BYTES;
}

NMT_INLINE bool nmt_word_ends_leaf(uint64_t number)
{
    return (number + 1) % (1 << NMT_LEAF_BITS) == 0;
}

/* The usual cases of nmt_blocks_put() and nmt_blocks_take() each have two halves, so that a caller
 * can still back out in between. The first returns the block's word, or NULL if it is no such case.
 */

NMT_INLINE nmt_block_word *nmt_blocks_vacancy(struct nmt_block_table *table, uintptr_t address,
                                              uint64_t bytes)
{
    nmt_block_word *word = NMT_LIKELY(!nmt_block_is_tiny(table, bytes))
                               ? nmt_linked_word(table, NMT_TIER_32, address)
                               : nmt_linked_word(table, NMT_TIER_8, address);
    if (NMT_UNLIKELY(word == NULL || nmt_load(word) != 0))
        return NULL;
    if (NMT_UNLIKELY(bytes >= NMT_SIZE_SPILLED) &&
        (bytes >= NMT_LARGE_BLOCK_BYTES || nmt_word_ends_leaf(address / 32) ||
         nmt_load(word + 1) != 0))
        return NULL;
    return word;
}

NMT_INLINE void nmt_blocks_fill(nmt_block_word *word, uintptr_t address, struct nmt_block block)
{
    if (NMT_UNLIKELY(block.bytes >= NMT_SIZE_SPILLED)) {
        nmt_store(word + 1, (uint32_t)block.bytes << 8 | NMT_SPILL);
        block.bytes = NMT_SIZE_SPILLED;
    }
    nmt_store(word, nmt_block_head(address, block.ticket, (uint32_t)block.bytes));
}

NMT_INLINE nmt_block_word *nmt_tier_peek(struct nmt_block_table *table, enum nmt_tier tier,
                                         uintptr_t address, struct nmt_block *block)
{
    nmt_block_word *word = nmt_linked_word(table, tier, address);
    if (NMT_UNLIKELY(word == NULL))
        return NULL;
    uint32_t head = nmt_load(word) ^ nmt_block_head(address, 0, 0);
    *block = (struct nmt_block){head % (1 << NMT_WORD_TICKET_SHIFT), head >> NMT_WORD_TICKET_SHIFT};
    if (NMT_UNLIKELY(block->ticket == NMT_NO_TICKET))
        return NULL;
    if (NMT_UNLIKELY(block->bytes >= NMT_SIZE_SPILLED)) {
        if (block->bytes != NMT_SIZE_SPILLED ||
            nmt_word_ends_leaf(address >> nmt_granule_bits(tier)))
            return NULL;
        block->bytes = nmt_load(word + 1) >> 8;
    }
    return word;
}

NMT_INLINE nmt_block_word *nmt_blocks_peek(struct nmt_block_table *table, uintptr_t address,
                                           struct nmt_block *block)
{
    nmt_block_word *word = nmt_tier_peek(table, NMT_TIER_32, address, block);
    return NMT_LIKELY(word != NULL) ? word : nmt_tier_peek(table, NMT_TIER_8, address, block);
}

NMT_INLINE void nmt_blocks_clear(nmt_block_word *word, struct nmt_block block)
{
    if (NMT_UNLIKELY(block.bytes >= NMT_SIZE_SPILLED))
        nmt_store(word + 1, 0);
    nmt_store(word, 0);
}

/* Both halves. If false, nothing has changed. */
NMT_INLINE bool nmt_blocks_put_quickly(struct nmt_block_table *table, uintptr_t address,
                                       struct nmt_block block)
{
    nmt_block_word *word = nmt_blocks_vacancy(table, address, block.bytes);
    if (NMT_LIKELY(word != NULL))
        nmt_blocks_fill(word, address, block);
    return word != NULL;
}

NMT_INLINE bool nmt_blocks_take_quickly(struct nmt_block_table *table, uintptr_t address,
                                        struct nmt_block *block)
{
    nmt_block_word *word = nmt_blocks_peek(table, address, block);
    if (NMT_LIKELY(word != NULL))
        nmt_blocks_clear(word, *block);
    return word != NULL;
}

/* Adds a block; false if there is no room. An entry in its way must be that of a block whose free
 * went unseen: each is removed and passed to on_stale. */
bool nmt_blocks_put(struct nmt_block_table *table, uintptr_t address, struct nmt_block block,
                    void (*on_stale)(struct nmt_block));

/* The block that starts at address. nmt_blocks_take() also removes it. */
struct nmt_block nmt_blocks_find(struct nmt_block_table *table, uintptr_t address);
struct nmt_block nmt_blocks_take(struct nmt_block_table *table, uintptr_t address);

/* The block that holds address, and its start. Takes up to some microseconds. */
struct nmt_block nmt_blocks_find_around(struct nmt_block_table *table, uintptr_t address,
                                        uintptr_t *start);

/* Calls visit for each block that is live throughout, in no order, until it returns false. It may
 * take the block. Blocks that come or go meanwhile may be missed, or seen with a wrong size. */
void nmt_blocks_visit(struct nmt_block_table *table,
                      bool (*visit)(void *context, uintptr_t address, struct nmt_block block),
                      void *context);

#endif
