/* For tests, crash logs and debugging: whose memory is this, and who allocates here? */
#ifndef NMT_DIAGNOSE_API_H
#define NMT_DIAGNOSE_API_H

#include <nmt/base.h>

typedef enum nmt_extent_kind {
    NMT_EXTENT_BLOCK,
    NMT_EXTENT_POOL_BLOCK,
    NMT_EXTENT_THREAD_STACK,
    NMT_EXTENT_COMMITTED, /* a region */
    NMT_EXTENT_RESERVED,  /* a region that is not committed */
    NMT_EXTENT_ALLOCATOR, /* a mapping of malloc()'s own, between its blocks */
} nmt_extent_kind;

typedef struct nmt_extent {
    uint64_t base, bytes; /* on AArch64, base lacks the tag in a pointer's top byte */
    nmt_extent_kind kind;
    nmt_category category;
    nmt_category pool; /* of a pool's block; otherwise NMT_NO_CATEGORY */
    nmt_ticket ticket; /* who allocated or reserved it: see nmt_ticket_stack() */
} nmt_extent;

/* The innermost thing that holds address, which may point anywhere into it and is never read. What
 * other threads allocate or free meanwhile may be missed, or seen with a wrong size.
 *
 * Progress: takes microseconds.
 * Errors:   NMT_ENOENT; NMT_EINVAL if out is null. */
NMT_API nmt_status nmt_address_find(const void *address, nmt_extent *out);

/* Calls visit for each live block of category and its descendants, those of pools included, in no
 * order, until it returns false. visit may allocate, free and call nmt. Blocks that come or go
 * meanwhile may be missed, or seen with a wrong size. Charges have no address, and are left out.
 *
 * Progress: takes time in proportion to the whole heap.
 * Errors:   NMT_EINVAL if category is unknown or visit is null. */
NMT_API nmt_status nmt_category_blocks(nmt_category category,
                                       bool (*visit)(const nmt_extent *block, void *context),
                                       void *context);

/* Stores up to count return addresses of a ticket's call stack, innermost first, as backtrace()
 * does, and returns how many. That is 0 for a ticket from the summary level, or a false one. */
NMT_API size_t nmt_ticket_stack(nmt_ticket ticket, void **frames, size_t count);

/* The next three see the blocks and charges of the calling thread, and slow down no other. Under
 * libnmt-preload.so that includes malloc() and new. */

typedef struct nmt_watch {
    uint64_t blocks, bytes; /* allocated between the two calls, whether freed or not */
    nmt_category category;  /* of the first of them */
    nmt_ticket ticket;      /* likewise; it has a call stack at the summary level too */
} nmt_watch;

/* Errors: NMT_EINVAL if the thread has a watch already; NMT_EOFF; NMT_ENOMEM. */
NMT_API nmt_status nmt_watch_begin(void);
/* Errors: NMT_EINVAL if it has none, or out is null. */
NMT_API nmt_status nmt_watch_end(nmt_watch *out);

/* Makes the nth allocation from now fail, once, as if a hard budget refused it. 1 is the next, and
 * 0 is none. Returns what was left of the last countdown: 0 if its failure has happened.
 *
 *   for (uint64_t nth = 1, left = 0; left == 0; nth++) {
 *       nmt_fail_allocation(nth);
 *       code_under_test();
 *       left = nmt_fail_allocation(0);
 *   }
 *
 * While tracking is off nothing fails, and it always returns 1. */
NMT_API uint64_t nmt_fail_allocation(uint64_t nth);

typedef enum nmt_fault {
    NMT_FAULT_OVERRUN,
    NMT_FAULT_DOUBLE_FREE,
} nmt_fault;

typedef void nmt_fault_callback(nmt_fault fault, const nmt_extent *block, void *context);

/* Guards each block that nmt_malloc() and its family make from now on, as NMT_GUARD=1 does from the
 * start. A guarded block must go back through nmt_free() or nmt_realloc(), which then find
 * - a write to the 16 bytes after it; the block is never reused;
 * - a second free, among the last 4,096 blocks or 64 MiB freed; the allocator never sees it.
 *
 * malloc_usable_size() then gives the bytes that were asked for, if it is in a shared library.
 *
 * A fault counts as a bad call and goes to callback, on that thread, with the allocating stack at
 * any level. If callback is null it is described on standard error. The program goes on.
 *
 * Errors: NMT_EOFF; NMT_ENOMEM. */
NMT_API nmt_status nmt_guard_start(nmt_fault_callback *callback, void *context);

#include <nmt/disabled.h>

#endif
