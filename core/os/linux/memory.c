#include "os/linux/syscall.h"
#include "os/os.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <unistd.h>

static long map_private(void *start, size_t bytes, int flags)
{
    long mapped = NMT_SYSCALL(SYS_mmap, start, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
    /* Much of our memory is sparse; where huge pages are the default they would fill it in. These
     * two flags are also how `nmt map` tells our pages from the host's. */
    if (mapped >= 0)
        NMT_SYSCALL(SYS_madvise, mapped, bytes, MADV_NOHUGEPAGE);
    return mapped;
}

size_t nmt_os_page_bytes(void)
{
    return (size_t)getpagesize();
}

void *nmt_os_map(size_t bytes)
{
    long start = map_private(NULL, bytes, 0);
    return start >= 0 ? (void *)start : NULL;
}

bool nmt_os_map_over(void *start, size_t bytes)
{
    return map_private(start, bytes, MAP_FIXED) >= 0;
}

void nmt_os_unmap(void *start, size_t bytes)
{
    NMT_SYSCALL(SYS_munmap, start, bytes);
}

bool nmt_os_wipe_on_fork(void *start, size_t bytes)
{
    return NMT_SYSCALL(SYS_madvise, start, bytes, MADV_WIPEONFORK) == 0;
}

/* The kernel adds zero to a word, atomically, and reports a fault in place of raising it. */
static bool touch_for_writing(char *page)
{
    return NMT_SYSCALL(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0, page,
                       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0;
}

bool nmt_os_populate(void *start, size_t bytes)
{
    long result = NMT_SYSCALL(SYS_madvise, start, bytes, MADV_POPULATE_WRITE);
    if (result != -EINVAL)
        return result == 0;
    /* Containers often run on kernels before 5.14, which lack that advice. */
    for (size_t done = 0; done < bytes; done += nmt_os_page_bytes())
        if (!touch_for_writing((char *)start + done))
            return false;
    return true;
}

bool nmt_os_is_readable(uintptr_t address)
{
    /* The kernel copies the mask in before it rejects the action, and every sandbox allows this
     * call. A null mask is not copied. */
    const long no_such_action = -1;
    return address != 0 &&
           NMT_SYSCALL(SYS_rt_sigprocmask, no_such_action, address, 0, sizeof(uint64_t)) == -EINVAL;
}
