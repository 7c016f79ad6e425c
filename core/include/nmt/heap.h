/* Heap blocks, counted by category and, above summary level, by call stack. */
#ifndef NMT_HEAP_API_H
#define NMT_HEAP_API_H

#include <nmt/base.h>

/* The program's own malloc() and its family, counted. The allocator is asked for the same sizes,
 * and blocks carry no header. An unknown category counts as NMT_ALL, and as a bad call.
 *
 * Signals, progress: those of the allocator.
 * Errors: NULL, with errno set, where the allocator fails or a hard budget refuses (ENOMEM). */
NMT_API void *nmt_malloc(nmt_category category, size_t bytes) NMT_NEW_BLOCK NMT_BLOCK_SIZE(2);
NMT_API void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each) NMT_NEW_BLOCK
    NMT_BLOCK_SIZE(2, 3);
/* alignment is a power of two; bytes need not be a multiple of it. */
NMT_API void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes) NMT_NEW_BLOCK
    NMT_BLOCK_SIZE(3);
/* The block passes to category and to this caller, unless that is NMT_SAME_OWNER. On failure
 * nothing changes. */
NMT_API void *nmt_realloc(nmt_category category, void *block, size_t bytes) NMT_BLOCK_SIZE(3);
NMT_API char *nmt_strdup(nmt_category category, const char *text) NMT_NEW_BLOCK;
/* Any thread may free a block. One that nmt does not know is freed too, and counted as unmatched.
 */
NMT_API void nmt_free(void *block);

/* These behave as their namesakes in the C library. */
typedef struct nmt_allocator_functions {
    void *(*allocate)(size_t bytes);                                       /* malloc */
    void *(*allocate_zeroed)(size_t count, size_t bytes_each);             /* calloc */
    int (*allocate_aligned)(void **block, size_t alignment, size_t bytes); /* posix_memalign */
    void *(*reallocate)(void *block, size_t bytes);                        /* realloc */
    void (*deallocate)(void *block);                                       /* free */
} nmt_allocator_functions;

/* Puts another allocator behind the calls above, for good. The functions are copied. What they take
 * from malloc() or mmap() is not counted a second time under libnmt-preload.so.
 *
 * Threads: before any thread has made one of the calls above.
 * Errors:  NMT_EINVAL if any pointer is null; NMT_EBUSY if it has been done before. */
NMT_API nmt_status nmt_allocator_set(const nmt_allocator_functions *functions);

/* Gives a block to category and to this caller. It counts as a realloc() that changes nothing else.
 *
 * Threads: no other may free or change the block meanwhile.
 * Errors:  NMT_EINVAL if category is unknown; NMT_ENOENT if the block is; NMT_EBUDGET. Nothing
 *          changes then. */
NMT_API nmt_status nmt_block_retag(nmt_category category, void *block);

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

/* Resizes or retags a charge, as nmt_realloc() does a block, and returns the ticket that replaces
 * the old one. After NMT_NO_TICKET the old one still stands. */
NMT_API nmt_ticket nmt_recharge(nmt_category category, nmt_ticket ticket, size_t old_bytes,
                                size_t bytes);

#include <nmt/disabled.h>

#endif
