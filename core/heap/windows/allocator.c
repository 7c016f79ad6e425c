/* The C library's allocator, with the aligned blocks that its free() would not take. Each of those
 * lies inside a plain block, and a table of their own tells them from all others. */
#include "heap/heap.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { PLAIN_ALIGNMENT = 16, LEAST_ALIGNMENT = 2 * PLAIN_ALIGNMENT };

/* Just below an aligned block. */
struct header {
    void *plain_block;
    size_t bytes;
};

static struct nmt_block_table aligned_blocks = NMT_EMPTY_BLOCK_TABLE;
static atomic_bool has_aligned_blocks;

static int allocate_aligned(void **block, size_t alignment, size_t bytes)
{
    static const struct nmt_block entry = {LEAST_ALIGNMENT, .ticket = 1};
    if (alignment <= PLAIN_ALIGNMENT)
        return (*block = malloc(bytes)) != NULL ? 0 : ENOMEM;
    char *plain =
        bytes < SIZE_MAX - alignment && nmt_start() ? malloc(alignment + bytes + 1) : NULL;
    if (plain == NULL)
        return ENOMEM;
    const uintptr_t start = NMT_ROUND_UP((uintptr_t)plain + sizeof(struct header), alignment);
    /* Whoever frees the block has it from this thread, and so sees this too. */
    if (!nmt_load(&has_aligned_blocks))
        nmt_store(&has_aligned_blocks, true);
    if (!nmt_blocks_put(&aligned_blocks, start, entry, NULL, NULL)) {
        free(plain);
        return ENOMEM;
    }
    ((struct header *)start)[-1] = (struct header){plain, bytes};
    *block = (void *)start;
    return 0;
}

static bool may_be_aligned(const void *block)
{
    return NMT_UNLIKELY(nmt_load(&has_aligned_blocks)) && (uintptr_t)block % LEAST_ALIGNMENT == 0;
}

static NMT_NOINLINE void free_maybe_aligned(void *block)
{
    const bool is_aligned =
        nmt_blocks_take(&aligned_blocks, (uintptr_t)block).ticket != NMT_NO_TICKET;
    free(is_aligned ? ((struct header *)block)[-1].plain_block : block);
}

static void free_any(void *block)
{
    if (may_be_aligned(block))
        free_maybe_aligned(block);
    else
        free(block);
}

/* As elsewhere, the new block has only the usual alignment. */
static void *realloc_any(void *block, size_t bytes)
{
    if (!may_be_aligned(block) ||
        nmt_blocks_find(&aligned_blocks, (uintptr_t)block).ticket == NMT_NO_TICKET)
        return realloc(block, bytes);
    void *moved = bytes > 0 ? malloc(bytes) : NULL;
    if (moved != NULL)
        memcpy(moved, block, NMT_MIN(bytes, ((struct header *)block)[-1].bytes));
    if (moved != NULL || bytes == 0)
        free_maybe_aligned(block);
    return moved;
}

struct nmt_allocator nmt_allocator = {malloc, free_any, calloc, realloc_any,
                                      .posix_memalign = allocate_aligned};
