/* The process's heap, for those who wrap its allocator. A block is recorded after the allocator has
 * given it out and forgotten before it goes back, so its address is never in doubt.
 *
 *   nmt_heap_add()                  in line, in malloc() and nmt_malloc()
 *     nmt_blocks_vacancy()          finds the word for a small block
 *     nmt_charge_fast()             counts it in the streak
 *     nmt_blocks_fill()
 *     nmt_heap_add_stack()          in place of the last, if its stack is due
 *     nmt_heap_add_unusual()        for another category, or a budget
 *     nmt_heap_add_slow()           for any other block, or any other state
 *
 *   nmt_heap_free()                 in line, in free() and nmt_free()
 *     nmt_blocks_peek(), nmt_streak_free(), nmt_blocks_clear()
 *     nmt_heap_free_unusual()       for a site, another category, or a budget
 *     nmt_heap_free_slow()          for any other block, or any other state */
#ifndef NMT_HEAP_HEAP_H
#define NMT_HEAP_HEAP_H

#include "heap/charge.h"
#include "ledger/mirror.h"

typedef int nmt_memalign_function(void **block, size_t alignment, size_t bytes);

struct nmt_allocator {
    void *(*malloc)(size_t bytes);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t bytes_each);
    void *(*realloc)(void *block, size_t bytes);
    nmt_memalign_function *posix_memalign;
    /* Only the shim has these. */
    void *(*aligned_alloc)(size_t alignment, size_t bytes);
    void *(*memalign)(size_t alignment, size_t bytes);
    void *(*valloc)(size_t bytes);
    void *(*pvalloc)(size_t bytes);
};

/* What nmt_malloc() and its family call. Whoever interposes the allocator points these past itself,
 * so that nothing is counted twice. */
extern NMT_HIDDEN struct nmt_allocator nmt_allocator;

extern NMT_HIDDEN struct nmt_block_table nmt_heap_blocks;

/* Frees a block, if any, that was refused. Returns NULL, and sets errno. */
NMT_COLD void *nmt_heap_refuse(const struct nmt_allocator *allocator, void *block);

/* The same as nmt_heap_add(), which rarer entry points call directly. With no allocator, the block
 * cannot be refused. */
void *nmt_heap_add_slow(const struct nmt_allocator *allocator, nmt_category category, void *block,
                        size_t bytes, struct nmt_caller caller);
/* These two go on in the shard that nmt_heap_add() has entered. */
void *nmt_heap_add_stack(void *block, size_t bytes, nmt_block_word *word, struct nmt_caller caller);
void *nmt_heap_add_unusual(const struct nmt_allocator *allocator, nmt_category category,
                           void *block, size_t bytes, struct nmt_caller caller);

/* Records the allocator's answer, which may be NULL, and returns what the program gets: NULL if a
 * hard budget refuses it. */
NMT_INLINE void *nmt_heap_add(const struct nmt_allocator *allocator, nmt_category category,
                              void *block, size_t bytes, const struct nmt_caller *caller)
{
    nmt_block_word *word;
    if (!nmt_blocks_vacancy(&nmt_heap_blocks, (uintptr_t)block, bytes, &word) ||
        !nmt_shard_is_open())
        return nmt_heap_add_slow(allocator, category, block, bytes, NMT_CALLER_OR_OWN(caller));
    struct nmt_shard *shard = nmt_shard_enter_fast();
    if (!nmt_charge_fast(shard, nmt_shard_category(shard, category), bytes)) {
        shard->vacant_word = word;
        return nmt_heap_add_unusual(allocator, category, block, bytes, NMT_CALLER_OR_OWN(caller));
    }
    if (nmt_stack_is_due(shard, bytes))
        return nmt_heap_add_stack(block, bytes, word, NMT_CALLER_OR_OWN(caller));
    nmt_blocks_fill(word, (uintptr_t)block, shard->streak.in.ticket_bits | (uint32_t)bytes);
    nmt_shard_leave_fast(shard);
    return block;
}

/* block may be NULL, or one that nmt has never seen. */
void nmt_heap_remove(void *block);
void nmt_heap_free_slow(void *block, const struct nmt_allocator *allocator, uintptr_t caller);
/* For a small block that has a site or a budget, or is not of the streak's category. The shard has
 * been entered. */
void nmt_heap_free_unusual(void *block, const struct nmt_allocator *allocator, nmt_block_word *word,
                           uint32_t entry, uintptr_t caller);

NMT_INLINE void nmt_heap_free(const struct nmt_allocator *allocator, void *block)
{
    nmt_block_word *word;
    uint32_t entry;
    if (NMT_UNLIKELY(!nmt_blocks_peek(&nmt_heap_blocks, (uintptr_t)block, &word, &entry) ||
                     !nmt_shard_is_open()))
        return nmt_heap_free_slow(block, allocator, (uintptr_t)__builtin_return_address(0));
    struct nmt_shard *shard = nmt_shard_enter_fast();
    uint32_t bytes = entry - shard->streak.in.ticket_bits;
    if (NMT_UNLIKELY(bytes >= NMT_SIZE_SPILLED || !nmt_streak_can_free(&shard->streak, bytes)))
        return nmt_heap_free_unusual(block, allocator, word, entry,
                                     (uintptr_t)__builtin_return_address(0));
    nmt_streak_free(&shard->streak, bytes, nmt_load(&nmt_mirror_distance));
    nmt_shard_leave_fast(shard);
    nmt_blocks_clear(word);
    allocator->free(block);
}

/* As realloc(). */
void *nmt_heap_realloc(const struct nmt_allocator *allocator, nmt_category category, void *block,
                       size_t bytes, struct nmt_caller caller);

/* For calls that resize in other ways. */
struct nmt_resize {
    void *block;
    struct nmt_block entry;
    struct nmt_request request;
};

/* Before the call. False if a hard budget refuses: then do not make it, nor call the end. */
bool nmt_heap_resize_begin(struct nmt_resize *resize, nmt_category category, void *block,
                           size_t bytes);
/* After it. If resized is NULL the call failed, unless bytes is 0: then it freed the block. */
void nmt_heap_resize_end(struct nmt_resize *resize, void *resized, size_t bytes,
                         struct nmt_caller caller);

#endif
