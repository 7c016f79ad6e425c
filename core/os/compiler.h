/* Compiler hints, and short names for relaxed atomic access. */
#ifndef NMT_OS_COMPILER_H
#define NMT_OS_COMPILER_H

#include <stdatomic.h>

#define NMT_LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define NMT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NMT_INLINE              static inline __attribute__((always_inline))
#define NMT_NOINLINE            __attribute__((noinline))
#define NMT_COLD                __attribute__((cold, noinline))
/* On a declaration of shared data, so that its users skip the GOT. */
#ifndef NMT_INNER_VISIBILITY /* libnmt.so shares its insides with libnmt-hooks.so */
#define NMT_INNER_VISIBILITY "hidden"
#endif
#define NMT_HIDDEN __attribute__((visibility(NMT_INNER_VISIBILITY)))
/* Any other TLS model may call malloc() on first use. */
#define NMT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

#define NMT_CACHE_LINE_BYTES 64
#define NMT_COUNT_OF(array)  (sizeof(array) / sizeof((array)[0]))
#define NMT_MIN(a, b)        ((a) < (b) ? (a) : (b))
#define NMT_MAX(a, b)        ((a) > (b) ? (a) : (b))
/* unit is a power of two. */
#define NMT_ROUND_UP(value, unit) (((value) + ((unit)-1)) & ~((__typeof__(value))(unit)-1))

#define nmt_load(word)         atomic_load_explicit(word, memory_order_relaxed)
#define nmt_store(word, value) atomic_store_explicit(word, value, memory_order_relaxed)
#define nmt_add(word, delta)   atomic_fetch_add_explicit(word, delta, memory_order_relaxed)

/* Raises *word to at least value. Sequentially consistent. */
#define nmt_raise(word, value)                                                                     \
    do {                                                                                           \
        __auto_type seen_ = atomic_load(word);                                                     \
        while (seen_ < (value) && !atomic_compare_exchange_weak(word, &seen_, value)) {            \
        }                                                                                          \
    } while (0)

#endif
