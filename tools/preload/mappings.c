/* Hooks for mmap() and its relatives. They turn each call's arguments into ranges of pages. */
#include "mappings.h"

#include "embedded/apply.h"
#include "os/linux/constants.h"
#include "os/linux/syscall.h"
#include "region/region.h"

#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define LEAST_HUGE_PAGE_BYTES (64u << 10) /* on any CPU */

NMT_THREAD_LOCAL unsigned nmt_forwarded_mappings;

NMT_COLD long nmt_refuse_mapping(void)
{
    errno = ENOMEM;
    return -1;
}

static struct nmt_range pages_of_size(uintptr_t start, size_t bytes, size_t page_bytes)
{
    uint64_t end = start + NMT_ROUND_UP(bytes, page_bytes);
    bool is_valid = (start & (page_bytes - 1)) == 0 && end > start;
    return (struct nmt_range){start, is_valid ? end : start};
}

struct nmt_range nmt_pages(uintptr_t base, size_t bytes)
{
    return pages_of_size(nmt_untagged(base), bytes, nmt_os_page_bytes());
}

static bool take_end(void *context, struct nmt_range mapping, bool is_accessible)
{
    (void)is_accessible;
    struct nmt_range *range = context;
    if (mapping.start == range->start)
        range->end = NMT_MAX(range->end, mapping.end);
    return mapping.start < range->start;
}

/* Such a mapping never merges with its neighbours, so the kernel's list shows its end. */
struct nmt_range nmt_pages_as_mapped(uintptr_t base, size_t bytes)
{
    struct nmt_range range = nmt_pages(base, bytes);
    if (base % LEAST_HUGE_PAGE_BYTES == 0 && range.end != range.start)
        nmt_os_visit_mappings(take_end, &range);
    return range;
}

static NMT_NOINLINE struct nmt_range pages_of_file(uintptr_t base, size_t bytes, int file)
{
    struct statfs system;
    return NMT_SYSCALL(SYS_fstatfs, file, &system) == 0 && system.f_type == HUGETLBFS_MAGIC
               ? pages_of_size(base, bytes, (size_t)system.f_bsize)
               : nmt_pages(base, bytes);
}

static struct nmt_range mapped_pages(uintptr_t base, size_t bytes, int flags, int file)
{
    const unsigned shift = (unsigned)flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
    if ((flags & MAP_ANONYMOUS) == 0)
        return base % LEAST_HUGE_PAGE_BYTES == 0 ? pages_of_file(base, bytes, file)
                                                 : nmt_pages(base, bytes);
    if ((flags & MAP_HUGETLB) == 0)
        return nmt_pages(base, bytes);
    return shift != 0 ? pages_of_size(base, bytes, (size_t)1 << shift)
                      : nmt_pages_as_mapped(base, bytes);
}

static bool is_accessible(int protection)
{
    return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0;
}

NMT_INLINE long unmap(struct nmt_origin origin, void *base, size_t bytes)
{
    struct nmt_mapping_call call;
    nmt_unmap_begin(&call, nmt_pages((uintptr_t)base, bytes));
    const long result = NMT_FORWARD(origin, true, munmap, base, bytes);
    nmt_unmap_end(&call, result != 0);
    return result;
}

NMT_INLINE long map(struct nmt_origin origin, void *address, size_t bytes, int protection,
                    int flags, int file, off_t offset)
{
    const bool is_overlay = (flags & MAP_FIXED) != 0 && (flags & MAP_FIXED_NOREPLACE) == 0;
    const struct nmt_new_mapping mapping = {
        bytes, nmt_pages((uintptr_t)address, is_overlay ? bytes : 0), is_accessible(protection),
        nmt_is_allocators_mapping((const void *)nmt_caller_address(origin.caller)),
        (flags & MAP_FIXED) != 0};
    struct nmt_mapping_call call;
    if (!nmt_map_begin(&call, mapping, origin.caller))
        return nmt_refuse_mapping();
    const long base = NMT_FORWARD(origin, is_overlay, mmap, address, bytes, (long)protection,
                                  (long)flags, (long)file, offset);
    const struct nmt_range mapped = mapped_pages((uintptr_t)base, bytes, flags, file);
    if (NMT_LIKELY(nmt_map_end(&call, mapped)))
        return base;
    NMT_FORWARD(origin, false, munmap, (void *)base, mapped.end - mapped.start);
    return nmt_refuse_mapping();
}

/* An old size of 0 asks for a second view of shared memory. */
NMT_INLINE long remap(struct nmt_origin origin, void *base, size_t old_bytes, size_t new_bytes,
                      int flags, void *target)
{
    struct nmt_mapping_call call;
    if (!nmt_remap_begin(&call, nmt_pages((uintptr_t)base, old_bytes != 0 ? old_bytes : 1),
                         nmt_pages(0, new_bytes).end,
                         old_bytes == 0 || (flags & MREMAP_DONTUNMAP) != 0))
        return nmt_refuse_mapping();
    const long moved =
        NMT_FORWARD(origin, true, mremap, base, old_bytes, new_bytes, (long)flags, target);
    nmt_remap_end(&call, nmt_pages((uintptr_t)target, flags & MREMAP_FIXED ? new_bytes : 0),
                  nmt_pages((uintptr_t)moved, new_bytes));
    return moved;
}

/* key is NULL for mprotect(). */
static long protect(struct nmt_origin origin, void *base, size_t bytes, int protection,
                    const int *key)
{
    struct nmt_mapping_call call;
    if (!nmt_protect_begin(&call, nmt_pages((uintptr_t)base, bytes), is_accessible(protection),
                           origin.caller))
        return nmt_refuse_mapping();
    const long result = key == NULL ? NMT_FORWARD(origin, (protection & PROT_READ) == 0, mprotect,
                                                  base, bytes, (long)protection)
                                    : NMT_FORWARD(origin, true, pkey_mprotect, base, bytes,
                                                  (long)protection, (long)*key);
    nmt_protect_end(&call,
                    result == 0       ? NMT_PROTECTED
                    : errno == EINVAL ? NMT_NOT_PROTECTED
                                      : NMT_PARTLY_PROTECTED,
                    origin.caller);
    return result;
}

NMT_INLINE long advise(struct nmt_origin origin, void *base, size_t bytes, int advice)
{
    if (advice == MADV_DONTFORK)
        nmt_store(&nmt_fork_drops_mappings, true);
    return NMT_FORWARD(origin, advice == NMT_GUARD_INSTALL, madvise, base, bytes, (long)advice);
}

NMT_HOOK void *mmap(void *address, size_t bytes, int protection, int flags, int file, off_t offset)
{
    return (void *)map(NMT_BY_NAME, address, bytes, protection, flags, file, offset);
}

#undef mmap64 /* musl's macro */
NMT_HOOK __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

NMT_HOOK int munmap(void *base, size_t bytes)
{
    return (int)unmap(NMT_BY_NAME, base, bytes);
}

NMT_HOOK void *mremap(void *base, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *target = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    return (void *)remap(NMT_BY_NAME, base, old_bytes, new_bytes, flags, target);
}

NMT_HOOK int mprotect(void *base, size_t bytes, int protection)
{
    return (int)protect(NMT_BY_NAME, base, bytes, protection, NULL);
}

NMT_HOOK int pkey_mprotect(void *base, size_t bytes, int protection, int key)
{
    return (int)protect(NMT_BY_NAME, base, bytes, protection, &key);
}

NMT_HOOK int madvise(void *base, size_t bytes, int advice)
{
    return (int)advise(NMT_BY_NAME, base, bytes, advice);
}

NMT_NOINLINE bool nmt_tls_is_ours(void)
{
    enum { SIGN = 0x6e6d7454 };
    static NMT_THREAD_LOCAL volatile uint32_t tls_sign = SIGN;
    const uintptr_t pointer = nmt_os_thread_pointer();
    if (pointer == 0 || !nmt_os_is_readable(pointer) || !nmt_os_has_tls())
        return false;
    nmt_signal_fence(); /* to take the variable's address reads where the pointer points */
    return nmt_os_is_readable((uintptr_t)&tls_sign) && tls_sign == SIGN;
}

long nmt_map_by_number(long number, long a, long b, long c, long d, long e, long f)
{
    /* A thread may end by unmapping its own variables. */
    if (!nmt_tls_is_ours() || nmt_forwarded_mappings != 0 ||
        (number == SYS_munmap && (uintptr_t)&nmt_forwarded_mappings - (uintptr_t)a < (size_t)b))
        return NMT_NEXT(syscall)(number, a, b, c, d, e, f);
    const struct nmt_origin origin = {NMT_CALLER(), true};
    switch (number) {
    case SYS_mmap:
        return map(origin, (void *)a, (size_t)b, (int)c, (int)d, (int)e, f);
    case SYS_munmap:
        return unmap(origin, (void *)a, (size_t)b);
    case SYS_mremap:
        return remap(origin, (void *)a, (size_t)b, (size_t)c, (int)d, (void *)e);
    case SYS_madvise:
        return advise(origin, (void *)a, (size_t)b, (int)c);
    case SYS_brk:
        return nmt_set_break((uintptr_t)a, origin.caller);
    case SYS_shmat:
        return nmt_attach_segment(origin, (int)a, (const void *)b, (int)c);
    case SYS_shmdt:
        return nmt_detach_segment(origin, (const void *)a);
    default:
        return protect(origin, (void *)a, (size_t)b, (int)c,
                       number == SYS_pkey_mprotect ? &(int){(int)d} : NULL);
    }
}
