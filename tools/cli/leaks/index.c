#include "leaks/index.h"

enum {
    DIRECTORIES = 1 << (LEAK_ADDRESS_BITS - LEAK_DIRECTORY_BITS),
    DIRECTORY_ENTRIES = 1 << (LEAK_DIRECTORY_BITS - LEAK_LEAF_BITS),
};

static uint32_t *make_entry(struct leak_index *index, uint64_t address)
{
    uint32_t **directory = &index->directories[address >> LEAK_DIRECTORY_BITS];
    if (*directory == NULL && (*directory = calloc(DIRECTORY_ENTRIES, sizeof **directory)) == NULL)
        return NULL;
    return *directory + ((uint32_t)address >> LEAK_LEAF_BITS);
}

static bool add_leaf(struct leak_index *index, uint64_t address)
{
    uint32_t *entry = make_entry(index, address);
    if (entry == NULL ||
        !leak_large_reserve(&index->ranks, index->ranks.count + LEAK_RANKS_PER_LEAF))
        return false;
    index->ranks.count += LEAK_RANKS_PER_LEAF;
    *entry = (uint32_t)(index->ranks.count / LEAK_RANKS_PER_LEAF);
    return true;
}

/* In the leaves that follow that of the block's start. */
static bool cover(struct leak_index *index, size_t block, uint64_t start, uint64_t end)
{
    for (uint64_t leaf = (start >> LEAK_LEAF_BITS) + 1; leaf <= end >> LEAK_LEAF_BITS; leaf++) {
        uint32_t *entry = make_entry(index, leaf << LEAK_LEAF_BITS);
        if (entry == NULL)
            return false;
        *entry = LEAK_COVERED + (uint32_t)block;
    }
    return true;
}

struct builder {
    uint64_t leaf;           /* the last one's addresses, shifted */
    struct leak_rank *ranks; /* of that */
    uint64_t end;            /* of the last block; one of no bytes counts as one byte */
};

static bool is_odd(struct nmt_live_block block, uint64_t free_from)
{
    return block.address < free_from || block.address % 8 != 0 ||
           block.bytes >> LEAK_ADDRESS_BITS != 0 ||
           (block.address + block.bytes + 1) >> LEAK_ADDRESS_BITS != 0;
}

/* There is room for them. */
static bool add_blocks(struct leak_index *index, struct builder *state,
                       const struct nmt_live_block *blocks, size_t count)
{
    struct builder builder = *state;
    size_t number = index->blocks.count;
    for (size_t i = 0; i < count; i++) {
        const struct nmt_live_block block = blocks[i];
        if (NMT_UNLIKELY(is_odd(block, builder.end))) {
            if (!nmt_array_push(&index->odd_blocks,
                                (struct nmt_range){block.address, block.address + block.bytes}))
                return false;
            continue;
        }
        if (NMT_UNLIKELY(block.address >> LEAK_LEAF_BITS != builder.leaf ||
                         builder.ranks == NULL)) {
            if (!add_leaf(index, block.address))
                return false;
            builder.leaf = block.address >> LEAK_LEAF_BITS;
            builder.ranks = &index->ranks.at[index->ranks.count - LEAK_RANKS_PER_LEAF];
        }
        builder.ranks[(block.address >> LEAK_RANK_BITS) % LEAK_RANKS_PER_LEAF].starts |=
            UINT32_C(1) << block.address / 8 % 32;
        builder.end = block.address + NMT_MAX(block.bytes, 1);
        if (NMT_UNLIKELY(builder.end >> LEAK_LEAF_BITS != builder.leaf) &&
            !cover(index, number, block.address, builder.end))
            return false;
        if (NMT_UNLIKELY(block.bytes >= LEAK_LARGE_BYTES) &&
            !nmt_array_push(&index->large_blocks, (struct nmt_range){block.address, builder.end}))
            return false;
        index->nodes.at[number] = (struct leak_node){LEAK_NO_BLOCK, LEAK_FLAG | block.ticket};
        index->blocks.at[number++] =
            block.address << (64 - LEAK_ADDRESS_BITS) | NMT_MIN(block.bytes, LEAK_LARGE_BYTES);
    }
    index->blocks.count = index->nodes.count = number;
    *state = builder;
    return true;
}

static bool reserve(struct leak_index *index, size_t blocks)
{
    if (blocks >= index->blocks.capacity)
        leak_populator_await(&index->populator);
    return leak_large_reserve(&index->blocks, blocks + 1) &&
           leak_large_reserve(&index->nodes, blocks + 1);
}

void leak_index_prepare(struct leak_index *index, size_t expected_blocks)
{
    _Static_assert(sizeof *index->blocks.at == sizeof *index->nodes.at, "one size serves both");
    if (reserve(index, expected_blocks + expected_blocks / 8))
        leak_populator_start(&index->populator, index->blocks.at, index->nodes.at,
                             expected_blocks * sizeof *index->blocks.at);
}

bool leak_index_build(struct leak_index *index, struct nmt_block_reader *reader)
{
    struct builder builder = {0};
    index->directories = calloc(DIRECTORIES, sizeof *index->directories);
    struct nmt_live_block blocks[256];
    for (size_t count = 1; count > 0;) {
        count = nmt_block_reader_take(reader, blocks, NMT_COUNT_OF(blocks));
        if (index->directories == NULL || !reserve(index, index->blocks.count + count) ||
            !add_blocks(index, &builder, blocks, count))
            return false;
    }
    index->blocks.at[index->blocks.count] = ~(uint64_t)LEAK_LARGE_BYTES;
    uint32_t before = 0;
    NMT_EACH (rank, index->ranks) {
        rank->before = before;
        before += leak_count_bits(rank->starts);
    }
    /* x86-64 has 47 bits, and some runtimes use the next for their tag. */
    index->address_mask = (UINT64_C(1) << (LEAK_ADDRESS_BITS - (builder.end >> 47 == 0))) - 1;
    index->lowest = index->blocks.count > 0 ? leak_block_address(index, 0) : 1;
    index->span = index->blocks.count > 0 ? builder.end - index->lowest : 0;
    const size_t high = leak_index_after(index, (UINT64_C(1) << 40) - 1);
    if (high < index->blocks.count)
        index->least_top_byte = (uint8_t)(leak_block_address(index, high) >> 40);
    for (uint64_t start = UINT64_C(1) << 40; start < builder.end; start += UINT64_C(1) << 40)
        index->has_block_after_terabyte |=
            leak_index_after(index, start - 1) != leak_index_after(index, start + (16 << 20));
    return index->blocks.count < LEAK_MOST_BLOCKS;
}

void leak_index_free(struct leak_index *index)
{
    leak_populator_await(&index->populator);
    for (size_t i = 0; index->directories != NULL && i < DIRECTORIES; i++)
        free(index->directories[i]);
    free(index->directories);
    free(index->odd_blocks.at);
    free(index->large_blocks.at);
    leak_large_free(&index->blocks);
    leak_large_free(&index->nodes);
    leak_large_free(&index->ranks);
}

uint64_t leak_large_block_bytes(const struct leak_index *index, uint64_t address)
{
    return index->large_blocks.at[LEAK_FIRST_ABOVE(index->large_blocks, address)].end - address;
}

size_t leak_index_after(const struct leak_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->blocks.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (leak_block_address(index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
