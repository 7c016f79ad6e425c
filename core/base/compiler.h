/* Compiler hints, assertions, and short names for relaxed atomic access and fences. */
#ifndef NMT_BASE_COMPILER_H
#define NMT_BASE_COMPILER_H

#include <stdatomic.h>

#if defined(__SANITIZE_THREAD__)
#define NMT_UNDER_TSAN
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define NMT_UNDER_TSAN
#endif
#endif

#define NMT_LIKELY(condition)   __builtin_expect(!!(condition), 1)
#define NMT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NMT_INLINE              static inline __attribute__((always_inline))
#define NMT_NOINLINE            __attribute__((noinline))
#define NMT_COLD                __attribute__((cold, noinline))
/* On a declaration of shared data, so that its users skip the GOT. */
#ifndef NMT_INNER_VISIBILITY /* libnmt-hooks.so uses the data of libnmt.so */
#define NMT_INNER_VISIBILITY "hidden"
#endif
#define NMT_HIDDEN __attribute__((visibility(NMT_INNER_VISIBILITY)))
/* Any other TLS model may call malloc() on first use. */
#ifndef NMT_TLS_MODEL
#define NMT_TLS_MODEL "initial-exec"
#endif
#define NMT_THREAD_LOCAL __thread __attribute__((tls_model(NMT_TLS_MODEL)))

#define NMT_CACHE_LINE_BYTES 64
#define NMT_COUNT_OF(array)  (sizeof(array) / sizeof((array)[0]))
#define NMT_MIN(a, b)        ((a) < (b) ? (a) : (b))
#define NMT_MAX(a, b)        ((a) > (b) ? (a) : (b))
/* unit is a power of two. */
#define NMT_ROUND_UP(value, unit) (((value) + ((unit)-1)) & ~((__typeof__(value))(unit)-1))

#define nmt_load(word)         atomic_load_explicit(word, memory_order_relaxed)
#define nmt_store(word, value) atomic_store_explicit(word, value, memory_order_relaxed)
#define nmt_add(word, delta)   atomic_fetch_add_explicit(word, delta, memory_order_relaxed)

/* A relaxed load that the compiler may fold into the instruction that uses it, which it does not do
 * with atomic ones. It may also repeat it, so the caller must not mind which value each read gets.
 */
#ifdef NMT_UNDER_TSAN
#define nmt_load_plain(word) nmt_load(word)
#else
#define nmt_load_plain(word) (*(const __typeof__(nmt_load(word)) *)(word))
#endif

/* ThreadSanitizer ignores fences. What nmt orders by them is atomic, or exempt from it. */
#if defined(NMT_UNDER_TSAN) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wtsan"
#endif

/* Orders this thread's accesses as its own signal handlers, and a fork child, see them. */
#define nmt_signal_fence()  atomic_signal_fence(memory_order_seq_cst)
#define nmt_acquire_fence() atomic_thread_fence(memory_order_acquire)
#define nmt_release_fence() atomic_thread_fence(memory_order_release)
#define nmt_fence()         atomic_thread_fence(memory_order_seq_cst)

/* Checked in builds with NMT_ASSERTIONS. It traps, since a hook can neither print nor allocate. */
#ifdef NMT_ASSERTIONS
#define NMT_ASSERT(invariant) ((invariant) ? (void)0 : __builtin_trap())
#else
#define NMT_ASSERT(invariant) ((void)sizeof(!(invariant)))
#endif

/* Raises *word to at least value. Sequentially consistent. */
#define nmt_raise(word, value)                                                                     \
    do {                                                                                           \
        __auto_type seen_ = atomic_load(word);                                                     \
        while (seen_ < (value) && !atomic_compare_exchange_weak(word, &seen_, value)) {            \
        }                                                                                          \
    } while (0)

#endif
