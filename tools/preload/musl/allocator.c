/* musl builds calloc() on its import of malloc(), and the aligned forms on that of aligned_alloc().
 * Those lead to the hooks, and a block would count twice. So the hooks forward to these instead. */
#include "../binding.h"
#include "../heap_hooks.h"
#include "../lookup.h"
#include "os/linux/libc.h"
#include "os/linux/syscall.h"

#include <string.h>
#include <sys/mman.h>

static bool malloc_is_libcs;

/* musl maps a large block afresh, and a program may count on its pages to cost nothing yet. */
static void *clear(char *block, size_t bytes)
{
    enum { LARGE_BYTES = 128 << 10 };
    if (bytes < LARGE_BYTES || !malloc_is_libcs)
        return memset(block, 0, bytes);
    const size_t page_bytes = nmt_os_page_bytes();
    const size_t head = -(uintptr_t)block % page_bytes, pages = (bytes - head) & -page_bytes;
    if (NMT_SYSCALL(SYS_madvise, block + head, pages, MADV_DONTNEED) != 0)
        return memset(block, 0, bytes);
    memset(block + head + pages, 0, bytes - head - pages);
    return memset(block, 0, head);
}

static void *own_calloc(size_t count, size_t bytes_each)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, bytes_each, &bytes)) {
        errno = ENOMEM;
        return NULL;
    }
    void *block = nmt_next.malloc(bytes);
    return block != NULL ? clear(block, bytes) : NULL;
}

static int own_posix_memalign(void **result, size_t alignment, size_t bytes)
{
    if (alignment < sizeof(void *))
        return EINVAL;
    void *block = nmt_next.aligned_alloc(alignment, bytes);
    if (block == NULL)
        return errno;
    *result = block;
    return 0;
}

static void *own_memalign(size_t alignment, size_t bytes)
{
    return nmt_next.aligned_alloc(alignment, bytes);
}

static void *own_valloc(size_t bytes)
{
    return nmt_next.memalign(nmt_os_page_bytes(), bytes);
}

static bool is_libcs(const char *name)
{
    return nmt_next_module(name) == nmt_link_map_at(nmt_libc_address());
}

void *nmt_malloc_function_bind(const char *name)
{
    static const struct {
        const char *name, *base;
        void *own;
    } built[] = {{"calloc", "malloc", own_calloc},
                 {"posix_memalign", "aligned_alloc", own_posix_memalign},
                 {"memalign", "aligned_alloc", own_memalign},
                 {"valloc", "aligned_alloc", own_valloc}};
    for (size_t i = 0; i < NMT_COUNT_OF(built) && nmt_os_is_supported(); i++) {
        if (strcmp(name, built[i].name) != 0 || !is_libcs(name))
            continue;
        malloc_is_libcs = is_libcs("malloc");
        /* The blocks of the executable's own allocator are counted there, or not at all. */
        const bool is_kept = !nmt_is_defined_ahead(built[i].base);
        nmt_binding_add(name, is_kept);
        return is_kept ? built[i].own : nmt_next_symbol(name);
    }
    return nmt_binding_add(name, true);
}
