#include "leaks/index.h"

#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
    DIRECTORIES = 1 << (LEAK_ADDRESS_BITS - LEAK_DIRECTORY_BITS),
    DIRECTORY_ENTRIES = 1 << (LEAK_DIRECTORY_BITS - LEAK_LEAF_BITS),
    MOST_BYTES_BITS = 64 - NMT_TICKET_BITS,
};

static size_t mapped_bytes(size_t bytes)
{
    return NMT_ROUND_UP(bytes + 1, (size_t)HUGE_PAGE_BYTES);
}

void *leak_large_array(size_t bytes)
{
    void *array = mmap(NULL, mapped_bytes(bytes), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (array == MAP_FAILED)
        return NULL;
    madvise(array, mapped_bytes(bytes), MADV_HUGEPAGE);
    return array;
}

void leak_large_array_free(void *array, size_t bytes)
{
    if (array != NULL)
        munmap(array, mapped_bytes(bytes));
}

/* As nmt_array_grow(). */
static bool grow_large(void *at, size_t *capacity, size_t item_bytes)
{
    void *array;
    memcpy(&array, at, sizeof array);
    const size_t more = NMT_MAX(2 * *capacity, (size_t)HUGE_PAGE_BYTES / 2 / item_bytes);
    array = array == NULL ? leak_large_array(more * item_bytes)
                          : mremap(array, mapped_bytes(*capacity * item_bytes),
                                   mapped_bytes(more * item_bytes), MREMAP_MAYMOVE);
    if (array == NULL || array == MAP_FAILED)
        return false;
    memcpy(at, &array, sizeof array);
    *capacity = more;
    return true;
}

#define RESERVE_LARGE(array, wanted)                                                               \
    (NMT_LIKELY((wanted) <= (array)->capacity) ||                                                  \
     grow_large(&(array)->at, &(array)->capacity, sizeof *(array)->at))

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
    if (entry == NULL || !RESERVE_LARGE(&index->ranks, index->ranks.count + LEAK_RANKS_PER_LEAF))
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
           block.bytes >> MOST_BYTES_BITS != 0 ||
           (block.address + block.bytes + 1) >> LEAK_ADDRESS_BITS != 0;
}

/* There is room for them. */
static bool add_blocks(struct leak_index *index, struct builder *state,
                       const struct nmt_live_block *blocks, size_t count)
{
    struct builder builder = *state;
    struct leak_block *next = &index->blocks.at[index->blocks.count];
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
            !cover(index, (size_t)(next - index->blocks.at), block.address, builder.end))
            return false;
        *next++ = (struct leak_block){block.address, block.bytes, block.ticket};
    }
    index->blocks.count = (size_t)(next - index->blocks.at);
    *state = builder;
    return true;
}

bool leak_index_build(struct leak_index *index, struct nmt_block_reader *reader)
{
    struct builder builder = {0};
    index->directories = calloc(DIRECTORIES, sizeof *index->directories);
    struct nmt_live_block blocks[256];
    for (size_t count = 1; count > 0;) {
        count = nmt_block_reader_take(reader, blocks, NMT_COUNT_OF(blocks));
        if (index->directories == NULL ||
            !RESERVE_LARGE(&index->blocks, index->blocks.count + count + 1) ||
            !add_blocks(index, &builder, blocks, count))
            return false;
    }
    index->blocks.at[index->blocks.count].address = UINT64_MAX;
    uint32_t before = 0;
    NMT_EACH (rank, index->ranks) {
        rank->before = before;
        before += leak_count_bits(rank->starts);
    }
    /* x86-64 has 47 bits, and some runtimes use the next for their tag. */
    index->address_mask = (UINT64_C(1) << (LEAK_ADDRESS_BITS - (builder.end >> 47 == 0))) - 1;
    index->lowest = index->blocks.count > 0 ? index->blocks.at[0].address : 1;
    index->span = index->blocks.count > 0 ? builder.end - index->lowest : 0;
    const struct leak_block *high = &index->blocks.at[leak_index_after(index, UINT64_C(1) << 40)];
    index->least_top_byte = high->address != UINT64_MAX ? (uint8_t)(high->address >> 40) : 0;
    return index->blocks.count < LEAK_MOST_BLOCKS;
}

void leak_index_free(struct leak_index *index)
{
    for (size_t i = 0; index->directories != NULL && i < DIRECTORIES; i++)
        free(index->directories[i]);
    free(index->directories);
    free(index->odd_blocks.at);
    leak_large_array_free(index->blocks.at, index->blocks.capacity * sizeof *index->blocks.at);
    leak_large_array_free(index->ranks.at, index->ranks.capacity * sizeof *index->ranks.at);
}

size_t leak_index_after(const struct leak_index *index, uint64_t address)
{
    size_t low = 0;
    for (size_t high = index->blocks.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (index->blocks.at[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
