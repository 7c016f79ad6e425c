/* The books of the process's heap, for those who wrap its allocator. A block is recorded after the
 * allocator has given it out and forgotten before it goes back, so its address is never in doubt.
 */
#ifndef NMT_HEAP_H
#define NMT_HEAP_H

#include "backend/request.h"
#include "blocks.h"
#include "charge.h"

/* What nmt_malloc() and its family call. Whoever interposes the allocator points these past itself,
 * so that nothing is counted twice. */
extern NMT_HIDDEN struct nmt_allocator {
    void *(*malloc)(size_t bytes);
    void *(*calloc)(size_t count, size_t bytes_each);
    void *(*realloc)(void *block, size_t bytes);
    void (*free)(void *block);
    int (*posix_memalign)(void **block, size_t alignment, size_t bytes);
} nmt_allocator;

extern NMT_HIDDEN struct nmt_block_table nmt_heap_blocks;

bool nmt_heap_add_slowly(nmt_category category, void *block, size_t bytes,
                         struct nmt_caller caller);
void nmt_heap_index_slowly(void *block, struct nmt_block entry);
void nmt_heap_remove_slowly(void *block);

/* False if a hard budget refuses the block, which the caller then frees. category may be
 * NMT_SCOPE_CATEGORY. */
NMT_INLINE bool nmt_heap_add(nmt_category category, void *block, size_t bytes,
                             struct nmt_caller caller)
{
    if (!nmt_shard_try_enter())
        return nmt_heap_add_slowly(category, block, bytes, caller);
    struct nmt_shard *shard = nmt_self.shard;
    /* First, so that the word's cache line arrives while the stack is being found. */
    nmt_block_word *word = nmt_blocks_vacancy(&nmt_heap_blocks, (uintptr_t)block, bytes);
    struct nmt_block entry = {bytes, nmt_shard_charge(shard, category, bytes, caller)};
    nmt_shard_leave_own(shard);
    if (NMT_LIKELY(word != NULL))
        nmt_blocks_fill(word, (uintptr_t)block, entry);
    else
        nmt_heap_index_slowly(block, entry);
    return true;
}

NMT_INLINE void nmt_heap_discharge(struct nmt_block entry)
{
    if (NMT_UNLIKELY(!nmt_discharge_quickly(NMT_USUALLY_CATEGORISED, entry.ticket, entry.bytes)))
        nmt_discharge_in_full(entry.ticket, entry.bytes);
}

/* block may be NULL, or one that nmt has never seen. */
NMT_INLINE void nmt_heap_remove(void *block)
{
    struct nmt_block entry;
    if (NMT_UNLIKELY(atomic_load(&nmt_is_detached)))
        return;
    if (NMT_LIKELY(nmt_blocks_take_quickly(&nmt_heap_blocks, (uintptr_t)block, &entry)))
        nmt_heap_discharge(entry);
    else if (block != NULL)
        nmt_heap_remove_slowly(block);
}

/* The usual cases of those two, for the busiest entry points to try first: see charge.h. */

NMT_INLINE bool nmt_heap_add_quickly(enum nmt_usual usual, nmt_category category, void *block,
                                     size_t bytes)
{
    if (NMT_UNLIKELY(block == NULL) || !nmt_may_charge_quickly())
        return false;
    nmt_block_word *word = nmt_blocks_vacancy(&nmt_heap_blocks, (uintptr_t)block, bytes);
    struct nmt_block entry = {.bytes = bytes};
    if (NMT_UNLIKELY(word == NULL || !nmt_charge_quickly(usual, category, bytes, &entry.ticket)))
        return false;
    nmt_blocks_fill(word, (uintptr_t)block, entry);
    return true;
}

NMT_INLINE bool nmt_heap_remove_quickly(enum nmt_usual usual, void *block)
{
    struct nmt_block entry;
    nmt_block_word *word = nmt_blocks_peek(&nmt_heap_blocks, (uintptr_t)block, &entry);
    if (NMT_UNLIKELY(word == NULL || !nmt_discharge_quickly(usual, entry.ticket, entry.bytes)))
        return false;
    nmt_blocks_clear(word, entry);
    return true;
}

struct nmt_resize {
    nmt_category category;
    void *block;
    struct nmt_block entry;
    struct nmt_request request; /* filled in only on a detour */
};

/* Before realloc(block, bytes). False if a hard budget refuses: then do not call it, nor the end.
 */
bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes);
/* After it. If resized is NULL the call failed, unless bytes is 0: then it freed the block. */
void nmt_heap_resize_end(const struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller);

#endif
