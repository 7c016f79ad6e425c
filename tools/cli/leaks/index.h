/* The live blocks by address, and the way from any word to the block that it points to.
 *
 * Blocks are numbered in order. A bit marks each start, and each 32 bits come with the count of all
 * earlier ones. So a pointer to a start finds its number in a table that is 3% of the heap. */
#ifndef NMT_CLI_LEAKS_INDEX_H
#define NMT_CLI_LEAKS_INDEX_H

#include "leaks/arrays.h"
#include "report/collections.h"
#include "report/live/blocks.h"

struct leak_block {
    uint64_t address, bytes;
};

/* All that a search needs of a block. */
struct leak_node {
    /* LEAK_NO_BLOCK; the only block that it points to; or LEAK_FLAG and the start of a list. */
    uint32_t edges;
    uint32_t mark; /* the search's; at first LEAK_FLAG and the block's ticket */
};

#define LEAK_FLAG (UINT32_C(1) << 31)

#define LEAK_NO_BLOCK    UINT32_MAX
#define LEAK_MOST_BLOCKS (UINT32_C(1) << 30)

/* How much more than it asked for a program may use, if it asks its allocator. */
enum leak_slack { LEAK_SLACK_NONE, LEAK_SLACK_GLIBC, LEAK_SLACK_SIZE_CLASS };

struct leak_rank {
    uint32_t starts, before;
};

enum {
    LEAK_RANK_BITS = 8, /* of the addresses that each stands for, as are the next two */
    LEAK_LEAF_BITS = 16,
    LEAK_DIRECTORY_BITS = 32,
    LEAK_ADDRESS_BITS = 48,
    LEAK_LARGE_BYTES = (8 << (64 - LEAK_ADDRESS_BITS)) - 1,
    LEAK_RANKS_PER_LEAF = 1 << (LEAK_LEAF_BITS - LEAK_RANK_BITS),
};

/* An entry of a directory is 0; a leaf's number plus one; or, where no block starts, this and the
 * block that reaches there. */
#define LEAK_COVERED (UINT32_C(1) << 31)

/* Set the first two members, and zero the rest. */
struct leak_index {
    enum leak_slack slack;
    uint64_t pointer_guard; /* or 0 */

    /* Each is an address, with the size in its low bits if that fits. A sentinel follows. */
    NMT_ARRAY(uint64_t) blocks;
    NMT_ARRAY(struct nmt_range) large_blocks; /* those whose size does not */
    NMT_ARRAY(struct leak_node) nodes;
    struct leak_populator populator; /* of blocks and nodes */
    NMT_ARRAY(struct leak_rank) ranks;
    uint32_t **directories;
    uint64_t address_mask, lowest, span;
    uint8_t least_top_byte;        /* of 48-bit addresses, above the lowest terabyte; or 0 */
    bool has_block_after_terabyte; /* within 16 MiB of a multiple of one */
    /* Those that overlap an earlier block or are not aligned. They count as roots. */
    NMT_ARRAY(struct nmt_range) odd_blocks;
};

/* Begins to get the memory for about so many blocks. */
void leak_index_prepare(struct leak_index *index, size_t expected_blocks);
/* False if there is no memory, or there are too many blocks. */
bool leak_index_build(struct leak_index *index, struct nmt_block_reader *reader);
void leak_index_free(struct leak_index *index);

static inline uint64_t leak_block_address(const struct leak_index *index, size_t number)
{
    return (index->blocks.at[number] & ~(uint64_t)LEAK_LARGE_BYTES) >> (64 - LEAK_ADDRESS_BITS);
}

uint64_t leak_large_block_bytes(const struct leak_index *index, uint64_t address);

static inline struct leak_block leak_block(const struct leak_index *index, size_t number)
{
    struct leak_block block = {leak_block_address(index, number),
                               index->blocks.at[number] & LEAK_LARGE_BYTES};
    if (NMT_UNLIKELY(block.bytes == LEAK_LARGE_BYTES))
        block.bytes = leak_large_block_bytes(index, block.address);
    return block;
}

/* Of a block that no search has reached. */
static inline nmt_ticket leak_block_ticket(const struct leak_index *index, size_t number)
{
    return index->nodes.at[number].mark & ((UINT32_C(1) << NMT_TICKET_BITS) - 1);
}

/* At most. A chunk of glibc's keeps a rest of 16 bytes that is too small to split off. The other
 * allocators have four classes or more for each doubling, and agree on the small ones. */
static inline uint64_t leak_usable_bytes(const struct leak_index *index, uint64_t bytes)
{
    if (NMT_LIKELY(index->slack == LEAK_SLACK_NONE))
        return bytes;
    if (index->slack == LEAK_SLACK_GLIBC)
        return NMT_ROUND_UP(NMT_MAX(bytes, 24) + 8, 16) + 8;
    if (bytes > 1024)
        return bytes + bytes / 4;
    return NMT_ROUND_UP(bytes, bytes <= 8     ? 8
                               : bytes <= 128 ? 16
                                              : UINT64_C(1) << (61 - __builtin_clzll(bytes - 1)));
}

/* Where the bytes end that the program may have written. */
static inline uint64_t leak_block_end(const struct leak_index *index, size_t number)
{
    const struct leak_block block = leak_block(index, number);
    const uint64_t end = block.address + leak_usable_bytes(index, block.bytes);
    const uint64_t next = leak_block_address(index, number + 1);
    return NMT_MIN(end, next);
}

/* A candidate, which the rest take, lies at most span above lowest. */

static inline uint32_t leak_index_entry(const struct leak_index *index, uint64_t address)
{
    const uint32_t *directory = index->directories[address >> LEAK_DIRECTORY_BITS];
    return directory != NULL ? directory[(uint32_t)address >> LEAK_LEAF_BITS] : 0;
}

static inline struct leak_rank *leak_index_rank(const struct leak_index *index, uint32_t entry,
                                                uint64_t address)
{
    return &index->ranks.at[(size_t)(entry - 1) * LEAK_RANKS_PER_LEAF +
                            (address >> LEAK_RANK_BITS) % LEAK_RANKS_PER_LEAF];
}

/* The builtin is a call on the first x86-64 CPUs, for which nmt is built. */
static inline uint32_t leak_count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* The block that the address lies in, or just past, unless another starts there. */
static inline uint32_t leak_index_find(const struct leak_index *index, uint64_t address)
{
    const uint32_t entry = leak_index_entry(index, address);
    if (entry == 0)
        return LEAK_NO_BLOCK;
    uint32_t number = entry - LEAK_COVERED;
    if (NMT_LIKELY(entry < LEAK_COVERED)) {
        const struct leak_rank rank = *leak_index_rank(index, entry, address);
        const uint32_t starts = rank.starts << (31 - address / 8 % 32);
        number = rank.before + leak_count_bits(starts) - 1;
        if (starts >> 31)
            return number;
    }
    const struct leak_block block = leak_block(index, number);
    return address - block.address <= block.bytes ? number : LEAK_NO_BLOCK;
}

/* The number of the first block that starts above the address; their count if there is none. */
size_t leak_index_after(const struct leak_index *index, uint64_t address);

#endif
