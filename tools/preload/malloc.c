/* The C library's allocation functions. */
#include "binding.h"
#include "heap_hooks.h"
#include "lookup.h"

#include <malloc.h>
#include <stdlib.h>

/* X(result, name, parameters, arguments) */
#define FUNCTIONS(X)                                                                               \
    X(void *, malloc, (size_t bytes), (bytes))                                                     \
    X(void, free, (void *block), (block))                                                          \
    X(void *, calloc, (size_t count, size_t bytes), (count, bytes))                                \
    X(void *, realloc, (void *block, size_t bytes), (block, bytes))                                \
    X(int, posix_memalign, (void **block, size_t align, size_t bytes), (block, align, bytes))      \
    X(void *, aligned_alloc, (size_t align, size_t bytes), (align, bytes))                         \
    X(void *, memalign, (size_t align, size_t bytes), (align, bytes))                              \
    X(void *, valloc, (size_t bytes), (bytes))                                                     \
    X(void *, pvalloc, (size_t bytes), (bytes))

#define DEFINE_STUB(result, name, parameters, arguments)                                           \
    static NMT_COLD result first_##name parameters                                                 \
    {                                                                                              \
        nmt_hooks_bind();                                                                          \
        return nmt_next.name arguments;                                                            \
    }
#define POINT_AT_STUB(result, name, ...) .name = first_##name,
#define BIND(result, name, ...)          nmt_next.name = nmt_malloc_function_bind(#name);

FUNCTIONS(DEFINE_STUB)

struct nmt_allocator nmt_next = {FUNCTIONS(POINT_AT_STUB)};

void nmt_malloc_hooks_bind(void)
{
    FUNCTIONS(BIND)
    if (!nmt_is_defined_ahead("malloc") && !atomic_load(&nmt_allocator_is_programs))
        nmt_allocator = nmt_next;
}

bool nmt_hook_may_allocate(size_t bytes)
{
    return !nmt_hard_budgets_exist() || !nmt_heap_must_ask(NMT_SCOPE_CATEGORY, bytes) ||
           nmt_request_would_fit(NMT_SCOPE_CATEGORY, bytes);
}

NMT_HOOK void *malloc(size_t bytes)
{
    if (nmt_hard_budgets_exist())
        return nmt_heap_allocate(&nmt_next, NMT_SCOPE_CATEGORY, bytes, false, NMT_CALLER());
    void *block = nmt_next.malloc(bytes);
    return NMT_HOOK_ADD(block, bytes);
}

NMT_HOOK void free(void *block)
{
    nmt_heap_free(&nmt_next, block);
}

/* If the product overflows, there is no block. */
NMT_HOOK void *calloc(size_t count, size_t bytes)
{
    size_t product;
    if (nmt_hard_budgets_exist() && !__builtin_mul_overflow(count, bytes, &product))
        return nmt_heap_allocate(&nmt_next, NMT_SCOPE_CATEGORY, product, true, NMT_CALLER());
    void *block = nmt_next.calloc(count, bytes);
    return NMT_HOOK_ADD(block, count * bytes);
}

NMT_HOOK void *realloc(void *block, size_t bytes)
{
    return nmt_heap_realloc(&nmt_next, NMT_SCOPE_CATEGORY, block, bytes, NMT_CALLER());
}

NMT_HOOK int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    return nmt_hook_memalign(&nmt_next, nmt_next.posix_memalign, block, alignment, bytes,
                             NMT_CALLER());
}

NMT_HOOK void *aligned_alloc(size_t alignment, size_t bytes)
{
    return NMT_HOOK_ALLOCATE(bytes, NMT_CALLER(), nmt_next.aligned_alloc(alignment, bytes));
}

NMT_HOOK void *memalign(size_t alignment, size_t bytes)
{
    return NMT_HOOK_ALLOCATE(bytes, NMT_CALLER(), nmt_next.memalign(alignment, bytes));
}

NMT_HOOK void *valloc(size_t bytes)
{
    return NMT_HOOK_ALLOCATE(bytes, NMT_CALLER(), nmt_next.valloc(bytes));
}

NMT_HOOK void *pvalloc(size_t bytes); /* which musl lacks */
void *pvalloc(size_t bytes)
{
    return NMT_HOOK_ALLOCATE(bytes, NMT_CALLER(), nmt_next.pvalloc(bytes));
}
