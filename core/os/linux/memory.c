/* nmt's memory lies where the kernel puts nothing by itself: below the lowest address of a
 * position-independent executable, two thirds up the address space. So it never fills a hole that
 * the host has just made and means to map again. The sanitizers, too, allow mappings there. */
#include "os/linux/memory.h"

#include "base/compiler.h"
#include "os/linux/constants.h"
#include "os/linux/libc.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

static _Atomic uintptr_t taken_bytes; /* of addresses, from the top of the zone downwards */
static atomic_bool avoids_locks;

uintptr_t nmt_zone_limit(void)
{
    uintptr_t stack = nmt_main_stack_top();
    return ((uintptr_t)2 << (63 - __builtin_clzl(stack))) / 3 * 2;
}

/* As random as the main stack, so that nmt's memory is no easier to guess than the host's. */
static uintptr_t zone_top(void)
{
    uintptr_t limit = nmt_zone_limit(), below_the_end = limit / 2 * 3 - nmt_main_stack_top();
    return (limit - below_the_end) & -(uintptr_t)NMT_OS_MAX_PAGE_BYTES;
}

struct nmt_range nmt_zone_in_use(void)
{
    return (struct nmt_range){zone_top() - atomic_load(&taken_bytes), zone_top()};
}

void nmt_zone_avoid_locks(void)
{
    atomic_store(&avoids_locks, true);
}

/* A sandbox may allow only the flags that malloc uses. Without the others, start is just a hint. */
static long map_private(uintptr_t start, size_t bytes, int placement)
{
    const int protection = PROT_READ | PROT_WRITE, plain = MAP_PRIVATE | MAP_ANONYMOUS;
    long mapped =
        NMT_SYSCALL(SYS_mmap, start, bytes, protection, plain | MAP_NORESERVE | placement, -1, 0);
    if (mapped == -EPERM)
        mapped =
            NMT_SYSCALL(SYS_mmap, start, bytes, protection, plain | (placement & MAP_FIXED), -1, 0);
    if (mapped < 0)
        return mapped;
    /* Much of our memory is sparse; where huge pages are the default they would fill it in. This
     * and MAP_NORESERVE are also how `nmt map` tells our pages from the host's. */
    NMT_SYSCALL(SYS_madvise, mapped, bytes, MADV_NOHUGEPAGE);
    if (atomic_load(&avoids_locks))
        NMT_SYSCALL(SYS_munlock, mapped, bytes);
    return mapped;
}

/* After mlockall(MCL_FUTURE) a new mapping is locked and must fit the host's limit, but one that
 * grows stays as it was. */
static long map_unlocked(uintptr_t start, size_t bytes)
{
    long mapped = map_private(start, nmt_os_page_bytes(), MAP_FIXED_NOREPLACE);
    if (mapped < 0 || NMT_SYSCALL(SYS_mremap, mapped, nmt_os_page_bytes(), bytes, 0) == mapped)
        return mapped;
    nmt_os_unmap((void *)mapped, nmt_os_page_bytes());
    return map_private(start, bytes, MAP_FIXED_NOREPLACE);
}

size_t nmt_os_page_bytes(void)
{
    return (size_t)getpagesize();
}

void *nmt_os_map(size_t bytes)
{
    bytes = NMT_ROUND_UP(bytes, nmt_os_page_bytes());
    /* If the host has mapped something there by address, ever longer steps get past it. */
    for (uintptr_t step = bytes;; step *= 2) {
        uintptr_t taken = atomic_fetch_add(&taken_bytes, step) + step;
        if (taken >= zone_top())
            return NULL;
        long start = atomic_load(&avoids_locks)
                         ? map_unlocked(zone_top() - taken, bytes)
                         : map_private(zone_top() - taken, bytes, MAP_FIXED_NOREPLACE);
        if (start >= 0)
            return (void *)start;
        if (start != -EEXIST) {
            /* A process at its limit may ask again and again. */
            atomic_compare_exchange_strong(&taken_bytes, &taken, taken - step);
            return NULL;
        }
    }
}

bool nmt_os_map_over(void *start, size_t bytes)
{
    return map_private((uintptr_t)start, bytes, MAP_FIXED) >= 0;
}

void nmt_os_unmap(void *start, size_t bytes)
{
    NMT_SYSCALL(SYS_munmap, start, bytes);
}

/* An emulator that drops the advice also accepts it for the null page, where nothing is mapped. */
bool nmt_os_wipe_on_fork(void *start, size_t bytes)
{
    if (NMT_SYSCALL(SYS_madvise, start, bytes, MADV_WIPEONFORK) == 0 &&
        NMT_SYSCALL(SYS_madvise, NULL, bytes, MADV_WIPEONFORK) == -ENOMEM)
        return true;
    /* A reader outside looks for a mapping of its own here. Writable pages can still be read. */
    NMT_SYSCALL(SYS_mprotect, start, bytes, PROT_WRITE);
    return false;
}

/* The kernel adds zero to a word, atomically, and reports a fault in place of raising it. */
static bool touch_for_writing(char *page)
{
    return NMT_SYSCALL(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool nmt_os_populate(void *start, size_t bytes)
{
    const size_t before_start = (uintptr_t)start % nmt_os_page_bytes();
    start = (char *)start - before_start;
    bytes += before_start;
    long result = NMT_SYSCALL(SYS_madvise, start, bytes, MADV_POPULATE_WRITE);
    /* Kernels before 5.14 lack that advice, and sandboxes seldom allow it. */
    if (result != -EINVAL && result != -EPERM)
        return result == 0;
    for (size_t done = 0; done < bytes; done += nmt_os_page_bytes())
        if (!touch_for_writing((char *)start + done))
            return false;
    return true;
}

/* The kernel copies the mask in before it rejects the action. A null mask is not copied. */
static long probe(uintptr_t address)
{
    const long no_such_action = -1;
    if (address == 0)
        return -EFAULT;
    return NMT_SYSCALL(SYS_rt_sigprocmask, no_such_action, address, 0, sizeof(uint64_t));
}

bool nmt_os_is_readable(uintptr_t address)
{
    return probe(address) == -EINVAL;
}

bool nmt_os_is_unreadable(uintptr_t address)
{
    return probe(address) == -EFAULT;
}

__attribute__((no_sanitize("address", "thread"))) bool nmt_copy_unstable(void *to, const void *from,
                                                                         size_t bytes)
{
    const struct iovec here = {to, bytes}, there = {(void *)from, bytes};
    if (nmt_os_sees_sandboxing() && NMT_SYSCALL(SYS_process_vm_readv, nmt_os_thread_id(), &here, 1,
                                                &there, 1, 0) == (long)bytes)
        return true;
    typedef uintptr_t __attribute__((may_alias)) word;
    for (size_t i = 0; i < bytes / sizeof(word); i++) {
        const volatile word *source = (const word *)from + i;
        if (nmt_os_is_unreadable((uintptr_t)source))
            return false;
        ((word *)to)[i] = *source;
    }
    return true;
}
