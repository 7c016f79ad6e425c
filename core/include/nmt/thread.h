/* The calling thread's scope and totals. Snapshots hold the totals of all threads, by name. */
#ifndef NMT_THREAD_API_H
#define NMT_THREAD_API_H

#include <nmt/base.h>

#define NMT_MAX_SCOPES 1024

/* Until the matching pop, category gets what this thread allocates with NMT_SCOPE_CATEGORY and,
 * under libnmt-preload.so, what any code on it gets from malloc(), new or mmap(). A new thread
 * starts in NMT_ALL. Pop every push, also one that failed.
 *
 * Errors: NMT_EINVAL if category is unknown; NMT_ENOMEM beyond NMT_MAX_SCOPES nested scopes. The
 *         scope then stays as it was, and the call counts as bad. */
NMT_API nmt_status nmt_scope_push(nmt_category category);

/* Errors: NMT_EINVAL if there is no push to match; this counts as a bad call. */
NMT_API nmt_status nmt_scope_pop(void);

/* Replaces the innermost scope and returns it, so that a scheduler can carry one with each task. An
 * unknown category sets NMT_ALL, and counts as a bad call. */
NMT_API nmt_category nmt_scope_swap(nmt_category category);

/* For handing a scope on to another thread or a coroutine.
 * Progress: wait-free. */
NMT_API nmt_category nmt_scope_category(void);

typedef struct nmt_thread_totals {
    uint64_t allocated_bytes, allocated_blocks;
    uint64_t freed_bytes, freed_blocks; /* by this thread, whoever allocated them */
} nmt_thread_totals;

/* This thread's blocks and charges, ever. A realloc() is a free and an allocation.
 *
 * Progress: wait-free.
 * Errors:   NMT_EINVAL if out is null. */
NMT_API nmt_status nmt_thread_stats(nmt_thread_totals *out);
NMT_API uint64_t nmt_thread_allocated_bytes(void);

#include <nmt/disabled.h>

#endif
