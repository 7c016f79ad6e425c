/* nmt_malloc() and its family. */
#include "backend/guard.h"
#include "heap.h"

#include <nmt/heap.h>

#include <errno.h>
#include <string.h>

static NMT_COLD void *refuse(void *block)
{
    nmt_allocator.free(block);
    errno = ENOMEM;
    return NULL;
}

static NMT_NOINLINE void *counted_in_full(nmt_category category, void *block, size_t bytes,
                                          struct nmt_caller caller)
{
    if (NMT_LIKELY(block == NULL || nmt_heap_add(category, block, bytes, caller)))
        return block;
    return refuse(block);
}

NMT_INLINE void *counted(nmt_category category, void *block, size_t bytes, struct nmt_caller caller)
{
    if (NMT_LIKELY(nmt_heap_add_quickly(NMT_USUALLY_CATEGORISED, category, block, bytes)))
        return block;
    return counted_in_full(category, block, bytes, caller);
}

/* For the rarer calls, which go the same way whether or not they guard: the bytes to ask for. */
static size_t padded(size_t bytes)
{
    return nmt_may_guard() && nmt_guard_is_on() ? nmt_guarded_bytes(bytes) : bytes;
}

static void *counted_and_guarded(nmt_category category, void *block, size_t bytes,
                                 size_t padded_bytes, struct nmt_caller caller)
{
    block = counted_in_full(category, block, bytes, caller);
    if (block != NULL && padded_bytes != bytes)
        nmt_guard_add(category, block, bytes, caller);
    return block;
}

static NMT_NOINLINE void *malloc_rarely(nmt_category category, size_t bytes,
                                        struct nmt_caller caller)
{
    size_t asked = padded(bytes);
    return counted_and_guarded(category, nmt_allocator.malloc(asked), bytes, asked, caller);
}

static NMT_COLD void *calloc_rarely(nmt_category category, size_t count, size_t bytes_each,
                                    struct nmt_caller caller)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, bytes_each, &bytes))
        return refuse(NULL);
    size_t asked = padded(bytes);
    return counted_and_guarded(category, nmt_allocator.calloc(1, asked), bytes, asked, caller);
}

void *nmt_malloc(nmt_category category, size_t bytes)
{
    if (nmt_may_guard())
        return malloc_rarely(category, bytes, NMT_CALLER());
    return counted(category, nmt_allocator.malloc(bytes), bytes, NMT_CALLER());
}

void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each)
{
    if (nmt_may_guard())
        return calloc_rarely(category, count, bytes_each, NMT_CALLER());
    return counted(category, nmt_allocator.calloc(count, bytes_each), count * bytes_each,
                   NMT_CALLER());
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
    return counted_and_guarded(category, block, bytes, asked, NMT_CALLER());
}

void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
    if (nmt_may_guard() && nmt_guard_is_on())
        return nmt_guard_realloc(category, block, bytes, NMT_CALLER());
    struct nmt_resize resize;
    if (!nmt_heap_resize_begin(&resize, category, block, bytes))
        return refuse(NULL);
    void *resized = nmt_allocator.realloc(block, bytes);
    nmt_heap_resize_end(&resize, resized, bytes, NMT_CALLER());
    return resized;
}

char *nmt_strdup(nmt_category category, const char *text)
{
    if (text == NULL) {
        errno = EINVAL;
        return NULL;
    }
    size_t bytes = strlen(text) + 1;
    char *copy = malloc_rarely(category, bytes, NMT_CALLER());
    return copy != NULL ? memcpy(copy, text, bytes) : NULL;
}

static NMT_NOINLINE void free_in_full(void *block)
{
    nmt_heap_remove(block);
    nmt_allocator.free(block);
}

void nmt_free(void *block)
{
    if (nmt_may_guard())
        nmt_guard_free(block);
    else if (NMT_LIKELY(nmt_heap_remove_quickly(NMT_USUALLY_CATEGORISED, block)))
        nmt_allocator.free(block);
    else
        free_in_full(block);
}
