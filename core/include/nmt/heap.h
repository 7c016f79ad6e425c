/* Heap blocks, counted by category and, above summary level, by call stack. */
#ifndef NMT_HEAP_API_H
#define NMT_HEAP_API_H

#include <nmt/base.h>

/* The program's own malloc() and its family, counted. The allocator is asked for the same sizes,
 * and blocks carry no header. An unknown category counts as NMT_ALL, and as a bad call.
 *
 * Signals, progress: those of the allocator.
 * Errors: NULL, with errno set, where the allocator fails or a hard budget refuses (ENOMEM). */
NMT_API void *nmt_malloc(nmt_category category, size_t bytes);
NMT_API void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each);
/* alignment is a power of two; bytes need not be a multiple of it. */
NMT_API void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes);
/* The block passes to category and to this caller; on failure nothing changes. */
NMT_API void *nmt_realloc(nmt_category category, void *block, size_t bytes);
NMT_API char *nmt_strdup(nmt_category category, const char *text);
/* Any thread may free a block. One that nmt does not know is freed too, and counted as unmatched.
 */
NMT_API void nmt_free(void *block);

/* The bytes that were asked for. 0 if nmt does not know the block, as when tracking is off.
 * Progress: wait-free. */
NMT_API size_t nmt_block_bytes(const void *block);

/* Counts one block for an allocator that knows sizes when it frees. Keep the ticket, and pass it
 * with the same size to nmt_discharge(), once, from any thread.
 *
 * Errors: NMT_NO_TICKET if a hard budget refuses or bytes is over NMT_MAX_BLOCK_BYTES; nothing is
 *         recorded. Discharging it does nothing. A ticket that nmt never gave out counts as a bad
 *         call. */
NMT_API nmt_ticket nmt_charge(nmt_category category, size_t bytes);
NMT_API void nmt_discharge(nmt_ticket ticket, size_t bytes);

#endif
