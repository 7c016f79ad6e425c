/* Other people's allocators: pools count their blocks by address, and arenas count them in bulk. */
#ifndef NMT_POOL_API_H
#define NMT_POOL_API_H

#include <nmt/base.h>

/* A pool is named by a category; a short-lived one shares that of its nearest lasting ancestor. It
 * holds the blocks of one allocator, which do not overlap. nmt never touches them, so they need not
 * be readable. On AArch64 pointers that differ only in their top byte, the tag, are the same.
 *
 * A block counts as a heap block, unless it lies in memory that is counted already: a block, a
 * committed region or a thread stack. Then it counts as arena bytes, and in those of its budgets
 * that do not cover that memory. So nothing is in a total or a budget twice, with or without
 * libnmt-preload.so.
 *
 * Any thread may record and forget. Record a block before handing it out, and forget it before
 * reusing it. Every call returns NMT_EINVAL, and counts as bad, if pool is unknown. */

/* Counts the block in the pool's category, or in another. One that is still recorded at that
 * address is forgotten, and counted as an unseen free. While tracking is off nothing is recorded.
 *
 * Errors: NMT_EINVAL if the range wraps or is over NMT_MAX_BLOCK_BYTES; NMT_EBUDGET; NMT_ENOMEM.
 *         Nothing is recorded then. */
NMT_API nmt_status nmt_pool_record(nmt_category pool, const void *block, size_t bytes);
NMT_API nmt_status nmt_pool_record_as(nmt_category pool, nmt_category category, const void *block,
                                      size_t bytes);

/* Errors: NMT_ENOENT if no block starts there; this counts as an unmatched free. */
NMT_API nmt_status nmt_pool_forget(nmt_category pool, const void *block);

/* Resizes, moves or retags a block in one step, which needs room only for what it adds. category
 * may be NMT_SAME_OWNER. Call it while both the old and the new range are the caller's.
 *
 * Errors: those of the calls above. Nothing changes, but after NMT_ENOMEM the block is forgotten.
 */
NMT_API nmt_status nmt_pool_change(nmt_category pool, nmt_category category, const void *block,
                                   const void *new_block, size_t bytes);

/* The same around an allocator's realloc(), which is called only if the budgets agree. block may be
 * NULL, or unknown. Returns what reallocate did; NULL means that the block is as it was.
 * Every budget must have room for what it adds, wherever it lands.
 *
 * Errors: also NULL, with errno set, if a budget refuses (ENOMEM) or an argument is bad (EINVAL).
 */
NMT_API void *nmt_pool_realloc(nmt_category pool, nmt_category category, void *block, size_t bytes,
                               void *(*reallocate)(void *context, void *block, size_t bytes),
                               void *context) NMT_BLOCK_SIZE(4);

/* The size that was recorded, or 0 if no block starts there.
 * Progress: wait-free. */
NMT_API size_t nmt_pool_block_bytes(nmt_category pool, const void *block);

/* Forgets all blocks or, for a short-lived category, those that count in it. The pool can be used
 * again.
 *
 * Threads:  no other may record or forget in this pool meanwhile.
 * Progress: takes time in proportion to the addresses that the pool has ever used. */
NMT_API nmt_status nmt_pool_drop(nmt_category pool);

/* An arena hands out parts of blocks or regions that are counted in their own right. Its bytes are
 * shown beside those of its category, and are in no total and no budget.
 *
 * Threads: one at a time for each arena.
 * Errors:  NMT_EINVAL if arena is null or not open, if category is unknown, or if bytes is over
 *          NMT_MAX_BLOCK_BYTES. Nothing changes, and the call counts as bad. */
typedef struct nmt_arena {
    uint64_t bytes, peak_bytes; /* for reading only */
    nmt_category category;
    uint32_t state; /* nmt's own */
} nmt_arena;

NMT_API nmt_status nmt_arena_open(nmt_arena *arena, nmt_category category);
/* Sets the bytes in use. Threads share these counters: call it per chunk, not per object. */
NMT_API nmt_status nmt_arena_resize(nmt_arena *arena, size_t bytes);
NMT_API nmt_status nmt_arena_close(nmt_arena *arena);

#include <nmt/disabled.h>

#endif
