/* nmt_malloc() and its family, and tickets. */
#include "api/guard.h"
#include "heap/heap.h"

#include <nmt/heap.h>

#include <errno.h>
#include <string.h>

/* For the calls that may have to guard their block: the bytes to ask for. */
static size_t padded(size_t bytes)
{
    return nmt_may_guard() && nmt_guard_is_on() ? nmt_guarded_bytes(bytes) : bytes;
}

static void *add_padded(nmt_category category, void *block, size_t bytes, size_t padded_bytes,
                        struct nmt_caller caller)
{
    block = nmt_heap_add_slow(&nmt_allocator, category, block, bytes, caller);
    if (block != NULL && padded_bytes != bytes)
        nmt_guard_add(category, block, bytes, caller);
    return block;
}

static NMT_NOINLINE void *allocate_padded(nmt_category category, size_t bytes, bool is_zeroed,
                                          struct nmt_caller caller)
{
    size_t asked = padded(bytes);
    void *block = is_zeroed ? nmt_allocator.calloc(1, asked) : nmt_allocator.malloc(asked);
    return add_padded(category, block, bytes, asked, caller);
}

void *nmt_malloc(nmt_category category, size_t bytes)
{
    if (nmt_may_guard())
        return allocate_padded(category, bytes, false, NMT_CALLER());
    void *block = nmt_allocator.malloc(bytes);
    return nmt_heap_add(&nmt_allocator, category, block, bytes, NULL);
}

void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, bytes_each, &bytes))
        return nmt_heap_refuse(&nmt_allocator, NULL);
    if (nmt_may_guard())
        return allocate_padded(category, bytes, true, NMT_CALLER());
    void *block = nmt_allocator.calloc(count, bytes_each);
    return nmt_heap_add(&nmt_allocator, category, block, bytes, NULL);
}

void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes)
{
    void *block = NULL;
    size_t asked = padded(bytes);
    int error = alignment == 0 || (alignment & (alignment - 1)) != 0
                    ? EINVAL
                    : nmt_allocator.posix_memalign(&block, NMT_MAX(alignment, sizeof block), asked);
    if (error != 0) {
        errno = error;
        return NULL;
    }
    return add_padded(category, block, bytes, asked, NMT_CALLER());
}

void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
    if (nmt_may_guard() && nmt_guard_is_on())
        return nmt_guard_realloc(category, block, bytes, NMT_CALLER());
    return nmt_heap_realloc(&nmt_allocator, category, block, bytes, NMT_CALLER());
}

char *nmt_strdup(nmt_category category, const char *text)
{
    if (text == NULL) {
        errno = EINVAL;
        return NULL;
    }
    size_t bytes = strlen(text) + 1;
    char *copy = allocate_padded(category, bytes, false, NMT_CALLER());
    return copy != NULL ? memcpy(copy, text, bytes) : NULL;
}

void nmt_free(void *block)
{
    if (nmt_may_guard())
        nmt_guard_free(block);
    else
        nmt_heap_free(&nmt_allocator, block);
}

nmt_ticket nmt_charge(nmt_category category, size_t bytes)
{
    return nmt_charge_here(category, bytes, NULL);
}

void nmt_discharge(nmt_ticket ticket, size_t bytes)
{
    if (NMT_UNLIKELY(ticket >= NMT_FIRST_SITE && !nmt_ticket_has_record(ticket)))
        nmt_discharge_slow((struct nmt_block){bytes, ticket});
    else
        nmt_discharge_here((struct nmt_block){bytes, ticket});
}
