/* nmt_malloc() and its family. */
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

NMT_INLINE void *counted(nmt_category category, void *block, size_t bytes, struct nmt_caller caller)
{
    if (NMT_LIKELY(block == NULL || nmt_heap_add(category, block, bytes, caller)))
        return block;
    return refuse(block);
}

void *nmt_malloc(nmt_category category, size_t bytes)
{
    return counted(category, nmt_allocator.malloc(bytes), bytes, NMT_CALLER());
}

void *nmt_calloc(nmt_category category, size_t count, size_t bytes_each)
{
    return counted(category, nmt_allocator.calloc(count, bytes_each), count * bytes_each,
                   NMT_CALLER());
}

void *nmt_aligned_alloc(nmt_category category, size_t alignment, size_t bytes)
{
    void *block = NULL;
    int error = alignment == 0 || (alignment & (alignment - 1)) != 0
                    ? EINVAL
                    : nmt_allocator.posix_memalign(&block, NMT_MAX(alignment, sizeof block), bytes);
    if (error != 0) {
        errno = error;
        return NULL;
    }
    return counted(category, block, bytes, NMT_CALLER());
}

void *nmt_realloc(nmt_category category, void *block, size_t bytes)
{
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
    char *copy = counted(category, nmt_allocator.malloc(bytes), bytes, NMT_CALLER());
    return copy != NULL ? memcpy(copy, text, bytes) : NULL;
}

void nmt_free(void *block)
{
    nmt_heap_remove(block);
    nmt_allocator.free(block);
}
