/* Functions that stand in for one module's definition of a name, where a hook stands in for the
 * process's. They come from a fixed pool, since a host may forbid new code.
 *
 * Thunks are made and released at start-up, or under the loader's lock. */
#ifndef NMT_PRELOAD_THUNKS_H
#define NMT_PRELOAD_THUNKS_H

#include "heap/heap.h"

/* All that the shim stands in for takes and returns words in registers, so one signature passes any
 * call on. */
#define NMT_PARAMETERS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f
#define NMT_ARGUMENTS  a, b, c, d, e, f

typedef void *nmt_function(NMT_PARAMETERS);

/* Calls next, and records what it does. A block that a budget refuses goes back to allocator. */
typedef void *nmt_handler(NMT_PARAMETERS, nmt_function *next, const struct nmt_allocator *allocator,
                          struct nmt_caller caller);

/* Marks a function that calls next. If that ends in a jump to another thunk, the return address
 * shows that the call is being recorded already. */
#define NMT_FORWARDS __attribute__((section("nmt_forwarding")))

/* The module behind some thunks. */
struct nmt_thunk_owner {
    struct nmt_range own_code; /* calls from here pass the handlers by */
    struct nmt_allocator allocator;
};

size_t nmt_thunks_left(void);
/* A function has one thunk, under however many names. There must be one left. */
void *nmt_thunk_make(const struct nmt_thunk_owner *owner, void *function, nmt_handler *handler);
/* For a hook to call in place of a wrapper of the heap. Whatever allocator that gets its block
 * from, by whatever way, the other thunks leave the counting to the hook. */
void *nmt_thunk_around_wrapper(void *function);
/* NULL if the function has none that counts. */
void *nmt_thunk_of(const void *function);
void nmt_thunks_release(const struct nmt_thunk_owner *owner);

#endif
