/* A block table maps the address of a live block to its ticket and size, without touching the
 * block.
 *
 * It is direct-mapped: each granule of addresses has a 32-bit word, in leaves that are made on
 * demand. A block goes to the coarsest tier in which no other live block can start in its granule.
 * So its words are its own while it lives, and the allocator orders one owner before the next: no
 * access here needs a lock or a fence.
 *
 *   granule  takes                                                     costs
 *   8 KiB    blocks of 8 KiB or more, in four words                    0.2% of their addresses
 *   32       16-aligned blocks over 16 bytes, and all of glibc's       12.5%
 *   8, 1     the rest, by their alignment                              50%, 400%
 *
 * A word holds the ticket, bit 4 of the address, and the size. A larger size spills into the next
 * word, whose granule the block covers. Zeroed memory is an empty table. */
#ifndef NMT_BLOCKS_H
#define NMT_BLOCKS_H

#include "ledger/table.h"

enum nmt_tier {
    NMT_TIER_32,
    NMT_TIER_8,
    NMT_TIER_1,
    NMT_TIER_LARGE,
    NMT_TIERS
};

enum {
    NMT_LARGE_BLOCK_BYTES = 8192,
    NMT_SIZE_SPILLED = 254, /* in place of a size: it is in the next word */
    NMT_SPILL = 255,        /* marks that next word */
    NMT_WORD_TICKET_SHIFT = 32 - NMT_TICKET_BITS,
    NMT_LEAF_BITS = 10,
    NMT_BRANCH_BITS = 12,
    NMT_BLOCK_TABLE_ROOTS = 1024,
};

typedef _Atomic uint32_t nmt_block_word;

struct nmt_branch {
    uint64_t tag; /* the rest of the word number, and the tier */
    struct nmt_branch *next;
    nmt_block_word *_Atomic leaves[1 << NMT_BRANCH_BITS];
};

struct nmt_block_table {
    /* The allocator keeps the starts of its blocks 32 bytes apart, however small they are. */
    atomic_bool is_spaced;
    struct nmt_branch *_Atomic roots[NMT_BLOCK_TABLE_ROOTS];
};

struct nmt_block {
    uint64_t bytes;
    nmt_ticket ticket; /* NMT_NO_TICKET if there is no block */
};

NMT_INLINE uint64_t nmt_branch_tag(enum nmt_tier tier, uint64_t number)
{
    return (number >> (NMT_LEAF_BITS + NMT_BRANCH_BITS)) * NMT_TIERS + tier;
}

NMT_INLINE struct nmt_branch *_Atomic *nmt_branch_root(struct nmt_block_table *table, uint64_t tag)
{
    return &table->roots[tag % NMT_BLOCK_TABLE_ROOTS];
}

NMT_INLINE nmt_block_word *_Atomic *nmt_branch_leaf(struct nmt_branch *branch, uint64_t number)
{
    return &branch->leaves[(number >> NMT_LEAF_BITS) % (1 << NMT_BRANCH_BITS)];
}

/* NULL if its leaf was never made. The acquires pair with the CASes that add branches and leaves.
 */
NMT_INLINE nmt_block_word *nmt_block_word_at(struct nmt_block_table *table, enum nmt_tier tier,
                                             uint64_t number)
{
    uint64_t tag = nmt_branch_tag(tier, number);
    struct nmt_branch *branch =
        atomic_load_explicit(nmt_branch_root(table, tag), memory_order_acquire);
    while (NMT_UNLIKELY(branch != NULL && branch->tag != tag))
        branch = branch->next;
    if (NMT_UNLIKELY(branch == NULL))
        return NULL;
    nmt_block_word *leaf =
        atomic_load_explicit(nmt_branch_leaf(branch, number), memory_order_acquire);
    return NMT_LIKELY(leaf != NULL) ? &leaf[number % (1 << NMT_LEAF_BITS)] : NULL;
}

NMT_INLINE uint32_t nmt_block_head(uintptr_t address, nmt_ticket ticket, uint32_t size)
{
    return ticket << NMT_WORD_TICKET_SHIFT | (uint32_t)(address & 16) << 4 | size;
}

NMT_INLINE bool nmt_word_ends_leaf(uint64_t number)
{
    return (number + 1) % (1 << NMT_LEAF_BITS) == 0;
}

/* The usual case of nmt_blocks_put(). If false, nothing has changed. */
NMT_INLINE bool nmt_blocks_put_quickly(struct nmt_block_table *table, uintptr_t address,
                                       struct nmt_block block)
{
    nmt_block_word *word = nmt_block_word_at(table, NMT_TIER_32, address / 32);
    if (NMT_UNLIKELY(address % 16 != 0 || word == NULL || nmt_load(word) != 0 ||
                     (!nmt_load(&table->is_spaced) && block.bytes <= 16)))
        return false;
    if (NMT_UNLIKELY(block.bytes >= NMT_SIZE_SPILLED)) {
        if (block.bytes >= NMT_LARGE_BLOCK_BYTES || nmt_word_ends_leaf(address / 32) ||
            nmt_load(word + 1) != 0)
            return false;
        nmt_store(word + 1, (uint32_t)block.bytes << 8 | NMT_SPILL);
        block.bytes = NMT_SIZE_SPILLED;
    }
    nmt_store(word, nmt_block_head(address, block.ticket, (uint32_t)block.bytes));
    return true;
}

/* The usual case of nmt_blocks_take(). If false, nothing has changed. */
NMT_INLINE bool nmt_blocks_take_quickly(struct nmt_block_table *table, uintptr_t address,
                                        struct nmt_block *block)
{
    nmt_block_word *word = nmt_block_word_at(table, NMT_TIER_32, address / 32);
    if (NMT_UNLIKELY(address % 16 != 0 || word == NULL))
        return false;
    uint32_t head = nmt_load(word) ^ nmt_block_head(address, 0, 0);
    *block = (struct nmt_block){head % (1 << NMT_WORD_TICKET_SHIFT), head >> NMT_WORD_TICKET_SHIFT};
    if (NMT_UNLIKELY(block->ticket == NMT_NO_TICKET))
        return false;
    if (NMT_UNLIKELY(block->bytes >= NMT_SIZE_SPILLED)) {
        if (block->bytes != NMT_SIZE_SPILLED || nmt_word_ends_leaf(address / 32))
            return false;
        block->bytes = nmt_load(word + 1) >> 8;
        nmt_store(word + 1, 0);
    }
    nmt_store(word, 0);
    return true;
}

/* Adds a block; false if there is no room. An entry in its way must be that of a block whose free
 * went unseen: each is removed and passed to on_stale. */
bool nmt_blocks_put(struct nmt_block_table *table, uintptr_t address, struct nmt_block block,
                    void (*on_stale)(struct nmt_block));

/* The block that starts at address. nmt_blocks_take() also removes it. */
struct nmt_block nmt_blocks_find(struct nmt_block_table *table, uintptr_t address);
struct nmt_block nmt_blocks_take(struct nmt_block_table *table, uintptr_t address);

/* Calls visit for each block that is live throughout, in no order, until it returns false. It may
 * take the block. Blocks that come or go meanwhile may be missed, or seen with a wrong size. */
void nmt_blocks_visit(struct nmt_block_table *table,
                      bool (*visit)(void *context, uintptr_t address, struct nmt_block block),
                      void *context);

#endif
