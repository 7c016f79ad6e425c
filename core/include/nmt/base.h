/* The types that every part of the API shares, and the contract that holds for all of it.
 *
 * Unless an entry says otherwise, it has these properties:
 * Threads:  any thread may call it, with no init call before.
 * Signals:  async-signal-safe.
 * Progress: lock-free. Only the first call in a process, which starts nmt, may block.
 * It never calls malloc(), is no cancellation point, and leaves errno unchanged.
 *
 * A struct never changes. More fields come as a new struct that begins with the old one, and a new
 * function that takes it; NMT_VERSION tells which there are. */
#ifndef NMT_BASE_H
#define NMT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NMT_VERSION_MAJOR 0
#define NMT_VERSION_MINOR 2
#define NMT_VERSION_PATCH 0
#define NMT_VERSION       (NMT_VERSION_MAJOR * 10000 + NMT_VERSION_MINOR * 100 + NMT_VERSION_PATCH)

#ifdef _WIN32
#ifdef NMT_DLL /* optional: a jump less on each call of nmt.dll */
#define NMT_EXPORT __declspec(dllimport)
#else
#define NMT_EXPORT
#endif
#else
#if __has_attribute(__noplt__) /* a jump less too, and no lazy binding in a signal handler */
#define NMT_EXPORT __attribute__((__visibility__("default"), __noplt__))
#else
#define NMT_EXPORT __attribute__((__visibility__("default")))
#endif
#endif

#if defined(NMT_DISABLE)
#define NMT_API static inline /* see disabled.h */
#elif defined(__cplusplus)
#define NMT_API extern "C" NMT_EXPORT
#else
#define NMT_API NMT_EXPORT
#endif

/* The result is a new block; its size is the product of the parameters with these numbers. */
#ifdef __GNUC__
#define NMT_NEW_BLOCK       __attribute__((__malloc__))
#define NMT_BLOCK_SIZE(...) __attribute__((__alloc_size__(__VA_ARGS__)))
#else
#define NMT_NEW_BLOCK
#define NMT_BLOCK_SIZE(...)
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
    NMT_EBUSY,   /* it is still in use */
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
/* In place of the category in a resize or move: the block keeps its category and its call stack. If
 * there is no such block, it is as NMT_SCOPE_CATEGORY. */
#define NMT_SAME_OWNER (NMT_NO_CATEGORY - 2)

/* Names who was charged: a category and, if the block got one, a call stack. */
typedef uint32_t nmt_ticket;
#define NMT_NO_TICKET UINT32_C(0)

/* No block, charge or arena is larger. */
#define NMT_MAX_BLOCK_BYTES (UINT64_C(1) << 52)

/* A short description of status, in static storage. */
NMT_API const char *nmt_status_text(nmt_status status);

#ifdef NMT_DISABLE
NMT_API const char *nmt_status_text(nmt_status status)
{
    return status == NMT_OK ? "success" : "tracking is off";
}
#endif

#endif
