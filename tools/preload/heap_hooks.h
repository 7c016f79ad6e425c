/* What the files that hook the heap share. */
#ifndef NMT_PRELOAD_HEAP_HOOKS_H
#define NMT_PRELOAD_HEAP_HOOKS_H

#include "heap/heap.h"

#include <errno.h>

/* The functions behind the hooks. Until the hooks are bound each is a stub that binds them, so no
 * hook has to ask. */
extern NMT_HIDDEN struct nmt_allocator nmt_next;

/* NMT_HEAP_ALLOCATE() in the thread's scope. */
#define NMT_HOOK_ALLOCATE(bytes, caller, call)                                                     \
    NMT_HEAP_ALLOCATE(&nmt_next, NMT_SCOPE_CATEGORY, bytes, caller, call)
/* Its last step, in line, for the busiest entry points while no hard budget exists. */
#define NMT_HOOK_ADD(block, bytes) nmt_heap_add(&nmt_next, NMT_SCOPE_CATEGORY, block, bytes, NULL)

/* Asks the budgets, and keeps nothing: for an allocator that may throw, which would leave the bytes
 * taken. nmt_heap_add_call() follows it. */
bool nmt_hook_may_allocate(size_t bytes);

NMT_INLINE int nmt_hook_memalign(const struct nmt_allocator *allocator, nmt_memalign_function *next,
                                 void **out, size_t alignment, size_t bytes,
                                 struct nmt_caller caller)
{
    void *given = NULL;
    int error = ENOMEM;
    void *block = NMT_HEAP_ALLOCATE(allocator, NMT_SCOPE_CATEGORY, bytes, caller,
                                    (error = next(&given, alignment, bytes)) == 0 ? given : NULL);
    if (error == 0 && block == given)
        *out = block;
    return error == 0 && block != given ? ENOMEM : error;
}

/* Throws std::bad_alloc. Returns only if the process began without a C++ run-time library. */
void nmt_hook_throw_bad_alloc(void);

#endif
