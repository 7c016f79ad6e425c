#include "os/linux/libc.h"
#include "os/linux/musl/loader.h"
#include "os/os.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <unistd.h>

const char *gnu_get_libc_version(void) __attribute__((weak));
#pragma weak pthread_atfork /* glibc exports none; a static program is given it by archive.c */

/* A static program has neither name, and one with gcompat both. */
bool nmt_os_is_supported(void)
{
    return &_dl_debug_addr != NULL || gnu_get_libc_version == NULL;
}

void nmt_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    int saved_errno = errno;
    if (pthread_atfork != NULL)
        pthread_atfork(before, in_parent, in_child);
    errno = saved_errno;
}

/* The loader sets it before any other code runs. */
char **nmt_os_environment(void)
{
    return environ;
}

/* exit() runs no handler after the destructors. But those of a preloaded library come last. */
void nmt_os_after_destructors(void (*function)(void))
{
    function();
}

/* The kernel puts those bytes above the arguments. */
uintptr_t nmt_main_stack_top(void)
{
    return getauxval(AT_RANDOM) & -(uintptr_t)16;
}

/* Part of struct pthread. pthread_getattr_np() would probe the main stack with mremap(). */
enum { THREAD_MEMORY_OFFSET = 72 }; /* on x86-64, from musl 1.2.1 on */
struct thread_memory {
    uintptr_t map_start, map_bytes; /* what musl mapped for it, if anything */
    uintptr_t stack_top, stack_bytes;
};

struct nmt_os_stack nmt_os_thread_stack(void)
{
    const struct thread_memory *memory =
        (const void *)((uintptr_t)pthread_self() + THREAD_MEMORY_OFFSET);
    const struct nmt_range map = {memory->map_start, memory->map_start + memory->map_bytes};
    if (memory->stack_top == 0)
        return (struct nmt_os_stack){nmt_main_stack_top() - NMT_DEEPEST_STACK_BYTES,
                                     nmt_main_stack_top()};
    if (nmt_range_holds(map, memory->stack_top - 1))
        return (struct nmt_os_stack){map.start, map.end};
    return (struct nmt_os_stack){memory->stack_top - memory->stack_bytes, memory->stack_top};
}
