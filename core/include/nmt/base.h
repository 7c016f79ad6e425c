/* The types that every part of the API shares, and the contract that holds for all of it.
 *
 * Unless an entry says otherwise, it has these properties:
 * Threads:  any thread may call it, with no init call before.
 * Signals:  async-signal-safe.
 * Progress: lock-free. Only the first call in a process, which starts nmt, may block.
 * It never calls malloc(), is no cancellation point, and leaves errno unchanged. */
#ifndef NMT_BASE_H
#define NMT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(NMT_DISABLE) && defined(NMT_NMT_H)
#define NMT_API static inline /* see disabled.h */
#else
#define NMT_API NMT_EXPORT
#endif

#ifdef __cplusplus
#define NMT_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define NMT_EXPORT __attribute__((visibility("default")))
#endif

typedef enum nmt_status {
    NMT_OK = 0,
    NMT_EINVAL,  /* an unknown category, a null pointer, a range that wraps, ... */
    NMT_ENOMEM,  /* nmt could not get memory for its own records */
    NMT_ENOENT,  /* nmt knows nothing at that address */
    NMT_EBUDGET, /* a hard budget refused the bytes */
    NMT_EOFF,    /* tracking is off */
    NMT_EIO,     /* a file could not be made, read or written */
    NMT_ENOTSUP, /* not available on this CPU or in this kind of program */
} nmt_status;

typedef enum nmt_level {
    NMT_LEVEL_OFF = 0,
    NMT_LEVEL_SUMMARY, /* totals by category */
    NMT_LEVEL_DETAIL,  /* and by call stack */
    /* Between those two: all totals are exact, and a random sample of the heap has call stacks. */
    NMT_LEVEL_SAMPLED,
} nmt_level;

/* A node in the tree of categories. Memory given to the root itself is uncategorised. */
typedef uint32_t nmt_category;
#define NMT_ALL         UINT32_C(0)
#define NMT_NO_CATEGORY UINT32_MAX
/* In place of the category of a block, a charge, an arena or a region: that of the thread's scope.
 */
#define NMT_SCOPE_CATEGORY (NMT_NO_CATEGORY - 1)

/* Names who was charged: a category and, if the block got one, a call stack. */
typedef uint32_t nmt_ticket;
#define NMT_NO_TICKET UINT32_C(0)

/* No block, charge or arena is larger. */
#define NMT_MAX_BLOCK_BYTES (UINT64_C(1) << 52)

/* A short description of status, in static storage. */
NMT_API const char *nmt_status_text(nmt_status status);

#endif
