/* An allocator whose entry points call one another through the PLT, as simple ones do. It never
 * reuses memory. */
#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static char heap[64 << 20];
static atomic_size_t used_bytes;

void *memalign(size_t alignment, size_t bytes)
{
    size_t room = bytes + alignment + sizeof bytes;
    size_t offset = bytes < sizeof heap ? atomic_fetch_add(&used_bytes, room) : sizeof heap;
    if (offset + room > sizeof heap) {
        errno = ENOMEM;
        return NULL;
    }
    size_t *block = (size_t *)(((uintptr_t)heap + offset + room - bytes) & -alignment);
    block[-1] = bytes;
    return block;
}

void *malloc(size_t bytes)
{
    return memalign(16, bytes);
}

void free(void *block)
{
    (void)block;
}

void *calloc(size_t count, size_t bytes)
{
    return malloc(count * bytes);
}

void *realloc(void *old, size_t bytes)
{
    size_t *block = malloc(bytes);
    if (block != NULL && old != NULL) {
        size_t old_bytes = ((size_t *)old)[-1];
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
        free(old);
    }
    return block;
}

void *aligned_alloc(size_t alignment, size_t bytes)
{
    return memalign(alignment, bytes);
}

void *valloc(size_t bytes)
{
    return aligned_alloc(65536, bytes);
}

int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    *block = memalign(alignment, bytes);
    return *block != NULL ? 0 : ENOMEM;
}
