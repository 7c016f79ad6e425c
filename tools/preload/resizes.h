/* How each kind of entry point that changes a block is counted, in a shared allocator or an
 * embedded one. The caller makes the call, between nmt_heap_resize_begin() and nmt_resize_end(). */
#ifndef NMT_PRELOAD_RESIZES_H
#define NMT_PRELOAD_RESIZES_H

#include "embedded/entries.h"
#include "heap/heap.h"

NMT_INLINE bool nmt_is_counted(void *block)
{
    return nmt_blocks_find(&nmt_heap_blocks, (uintptr_t)block).ticket != NMT_NO_TICKET;
}

/* The block that a call with these arguments takes, or NULL. */
NMT_INLINE void *nmt_block_of_call(enum nmt_entry_kind kind, size_t a, size_t b)
{
    if (kind == NMT_RESIZES_BY_REFERENCE)
        return a != 0 ? *(void **)a : NULL;
    if (kind == NMT_ALLOCATES || kind == NMT_ALLOCATES_OR_THROWS || kind == NMT_ALIGNS)
        return NULL;
    return (void *)(kind == NMT_MOVES_TO_HEAP ? b : a);
}

/* Counts what the call did, by its first argument and its result, which this returns. */
NMT_INLINE void *nmt_resize_end(struct nmt_resize *change, enum nmt_entry_kind kind, size_t a,
                                size_t bytes, void *result, struct nmt_caller caller)
{
    void *resized = result;
    if (kind == NMT_RESIZES_IN_PLACE) {
        resized = (size_t)result >= bytes ? (void *)a : NULL;
    } else if (kind == NMT_RESIZES_BY_REFERENCE) {
        resized = (int)(intptr_t)result == 0 ? nmt_block_of_call(kind, a, 0) : NULL;
    } else if (kind == NMT_MOVES_TO_HEAP) { /* a success counts as a free */
        resized = NULL;
        bytes = result == NULL;
    } else if (kind == NMT_RESIZES_OR_FREES && result == NULL) {
        bytes = 0;
    }
    nmt_heap_resize_end(change, resized, bytes, caller);
    return result;
}

#endif
