/* The program's own allocator, behind nmt_malloc(). Its blocks are what counts, so whatever it
 * takes from a hooked malloc() or mmap() is ignored. */
#include "heap/heap.h"

#include <nmt/heap.h>

static nmt_allocator_functions own;

#define IGNORING(call)                                                                             \
    __extension__({                                                                                \
        nmt_thread_ignore(true);                                                                   \
        __auto_type result_ = call;                                                                \
        nmt_thread_ignore(false);                                                                  \
        result_;                                                                                   \
    })

static void *own_malloc(size_t bytes)
{
    return IGNORING(own.allocate(bytes));
}

static void *own_calloc(size_t count, size_t bytes_each)
{
    return IGNORING(own.allocate_zeroed(count, bytes_each));
}

static int own_memalign(void **block, size_t alignment, size_t bytes)
{
    return IGNORING(own.allocate_aligned(block, alignment, bytes));
}

static void *own_realloc(void *block, size_t bytes)
{
    return IGNORING(own.reallocate(block, bytes));
}

static void own_free(void *block)
{
    nmt_thread_ignore(true);
    own.deallocate(block);
    nmt_thread_ignore(false);
}

nmt_status nmt_allocator_set(const nmt_allocator_functions *functions)
{
    if (functions == NULL || !functions->allocate || !functions->allocate_zeroed ||
        !functions->allocate_aligned || !functions->reallocate || !functions->deallocate)
        return nmt_bad_call();
    if (atomic_exchange(&nmt_allocator_is_programs, true))
        return NMT_EBUSY;
    own = *functions;
    nmt_store(&nmt_heap_blocks.least_spaced_bytes, NMT_TINY_BYTES + 1);
    nmt_allocator = (struct nmt_allocator){own_malloc, own_free, own_calloc, own_realloc,
                                           .posix_memalign = own_memalign};
    return NMT_OK;
}
