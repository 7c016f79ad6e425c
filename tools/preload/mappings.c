/* Hooks for mmap() and its relatives. They turn each call's arguments into ranges of pages. */
#include "region/mappings.h"
#include "lookup.h"
#include "stack/fibers.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

#define DEFAULT_HUGE_PAGE_BYTES (2u << 20)
#define GUARD_INSTALL           102 /* MADV_GUARD_INSTALL, from Linux 6.13 */

/* The value of a call that, if may_hide, can leave some page unreadable. */
#define HIDING_PAGES(may_hide, call)                                                               \
    __extension__({                                                                                \
        if (may_hide)                                                                              \
            nmt_fibers_unmapping_begin();                                                          \
        __auto_type result_ = call;                                                                \
        if (may_hide)                                                                              \
            nmt_fibers_unmapping_end();                                                            \
        result_;                                                                                   \
    })

/* The pages that a call covers. Empty if the kernel will refuse its arguments, and for MAP_FAILED.
 */
static struct nmt_range pages_of_size(const void *base, size_t bytes, size_t page_bytes)
{
    uint64_t start = (uintptr_t)base, end = start + NMT_ROUND_UP(bytes, page_bytes);
    bool is_valid = (start & (page_bytes - 1)) == 0 && end > start;
    return (struct nmt_range){start, is_valid ? end : start};
}

static struct nmt_range pages(const void *base, size_t bytes)
{
    return pages_of_size(base, bytes, nmt_os_page_bytes());
}

static struct nmt_range mapped_pages(const void *base, size_t bytes, int flags)
{
    if ((flags & MAP_HUGETLB) == 0)
        return pages(base, bytes);
    unsigned shift = (unsigned)flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    return pages_of_size(base, bytes, shift != 0 ? (size_t)1 << shift : DEFAULT_HUGE_PAGE_BYTES);
}

static bool is_accessible(int protection)
{
    return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0;
}

static NMT_COLD void *refuse(void)
{
    errno = ENOMEM;
    return MAP_FAILED;
}

NMT_HOOK void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    bool is_overlay = (flags & MAP_FIXED) != 0 && (flags & MAP_FIXED_NOREPLACE) == 0;
    struct nmt_new_mapping mapping = {
        bytes, mapped_pages(address, is_overlay ? bytes : 0, flags), is_accessible(protection),
        nmt_is_in_allocator(__builtin_return_address(0)), (flags & MAP_FIXED) != 0};
    struct nmt_mapping_call call;
    if (!nmt_map_begin(&call, mapping, NMT_CALLER()))
        return refuse();
    void *base =
        HIDING_PAGES(is_overlay, NMT_NEXT(mmap)(address, bytes, protection, flags, file, offset));
    struct nmt_range mapped = mapped_pages(base, bytes, flags);
    if (NMT_LIKELY(nmt_map_end(&call, mapped)))
        return base;
    NMT_NEXT(munmap)(base, mapped.end - mapped.start);
    return refuse();
}

NMT_HOOK __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

NMT_HOOK int munmap(void *base, size_t bytes)
{
    struct nmt_mapping_call call;
    nmt_unmap_begin(&call, pages(base, bytes));
    int result = HIDING_PAGES(true, NMT_NEXT(munmap)(base, bytes));
    nmt_unmap_end(&call, result != 0);
    return result;
}

NMT_HOOK void *mremap(void *base, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);

    /* An old size of 0 asks for a second view of shared memory. */
    struct nmt_mapping_call call;
    if (!nmt_remap_begin(&call, pages(base, old_bytes != 0 ? old_bytes : 1),
                         pages(NULL, new_bytes).end,
                         old_bytes == 0 || (flags & MREMAP_DONTUNMAP) != 0))
        return refuse();
    void *moved = HIDING_PAGES(true, NMT_NEXT(mremap)(base, old_bytes, new_bytes, flags, target));
    nmt_remap_end(&call, pages(target, flags & MREMAP_FIXED ? new_bytes : 0),
                  pages(moved, new_bytes));
    return moved;
}

/* key is NULL for mprotect(). */
static int protect(void *base, size_t bytes, int protection, const int *key,
                   struct nmt_caller caller)
{
    struct nmt_mapping_call call;
    if (!nmt_protect_begin(&call, pages(base, bytes), is_accessible(protection), caller))
        return (int)(intptr_t)refuse();
    int result = HIDING_PAGES(key != NULL || (protection & PROT_READ) == 0,
                              key == NULL ? NMT_NEXT(mprotect)(base, bytes, protection)
                                          : NMT_NEXT(pkey_mprotect)(base, bytes, protection, *key));
    nmt_protect_end(&call,
                    result == 0       ? NMT_PROTECTED
                    : errno == EINVAL ? NMT_NOT_PROTECTED
                                      : NMT_PARTLY_PROTECTED,
                    caller);
    return result;
}

NMT_HOOK int mprotect(void *base, size_t bytes, int protection)
{
    return protect(base, bytes, protection, NULL, NMT_CALLER());
}

NMT_HOOK int pkey_mprotect(void *base, size_t bytes, int protection, int key)
{
    return protect(base, bytes, protection, &key, NMT_CALLER());
}

NMT_HOOK int madvise(void *base, size_t bytes, int advice)
{
    return HIDING_PAGES(advice == GUARD_INSTALL, NMT_NEXT(madvise)(base, bytes, advice));
}
