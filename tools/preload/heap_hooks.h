/* What the files that hook the heap share. */
#ifndef NMT_PRELOAD_HEAP_HOOKS_H
#define NMT_PRELOAD_HEAP_HOOKS_H

#include "heap.h"

typedef int nmt_memalign_function(void **block, size_t alignment, size_t bytes);

/* The functions behind the hooks. Until the hooks are bound each is a stub that binds them, so no
 * hook has to ask. */
extern NMT_HIDDEN struct nmt_next_heap {
    void *(*malloc)(size_t bytes);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t bytes);
    void *(*realloc)(void *block, size_t bytes);
    nmt_memalign_function *posix_memalign;
    void *(*aligned_alloc)(size_t alignment, size_t bytes);
    void *(*memalign)(size_t alignment, size_t bytes);
    void *(*valloc)(size_t bytes);
    void *(*pvalloc)(size_t bytes);
} nmt_next;

/* Frees a block, if any, that a hard budget refused. Returns NULL and sets errno. */
NMT_COLD void *nmt_hook_refuse(void *block);

/* Records the allocator's answer, which may be NULL, and returns what the program gets. */
void *nmt_hook_rarely_allocated(void *block, size_t bytes, struct nmt_caller caller);

/* The same for the busiest entry points, with the usual case in line. */
NMT_INLINE void *nmt_hook_allocated(void *block, size_t bytes, struct nmt_caller caller)
{
    if (NMT_LIKELY(
            nmt_heap_add_quickly(NMT_USUALLY_UNCATEGORISED, NMT_SCOPE_CATEGORY, block, bytes)))
        return block;
    return nmt_hook_rarely_allocated(block, bytes, caller);
}

int nmt_hook_memalign(nmt_memalign_function *next, void **out, size_t alignment, size_t bytes,
                      struct nmt_caller caller);

/* Throws std::bad_alloc. Returns only if the process began without a C++ run-time library. */
void nmt_hook_throw_bad_alloc(void);

#endif
