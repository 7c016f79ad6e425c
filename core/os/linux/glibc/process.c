#include "os/linux/libc.h"
#include "os/os.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

/* gcompat brings the first of these to musl. */
bool nmt_os_is_supported(void)
{
    return gnu_get_libc_version != NULL && &_r_debug != NULL;
}

void nmt_os_at_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    int saved_errno = errno;
    if (__register_atfork != NULL) /* a static program has it if it has fork() */
        __register_atfork(before, in_parent, in_child, NULL);
    errno = saved_errno;
}

/* environ is also null after clearenv(). A static program, which has no loader, sets it first. */
char **nmt_os_environment(void)
{
    if (environ != NULL || _r_debug.r_ldbase == 0)
        return environ;
    return (char **)__libc_stack_end + 1 + *(const long *)__libc_stack_end + 1;
}

int __cxa_atexit(void (*function)(void *), void *argument, void *module); /* NOLINT: the ABI's */

/* exit() also runs the handlers that are added meanwhile, and has just vacated a place for one. A
 * handler from atexit() would belong to this module, and run with its destructors. */
void nmt_os_after_destructors(void (*function)(void))
{
    __cxa_atexit((void (*)(void *))function, NULL, NULL);
}

/* pthread_getattr_np() allocates and locks. But glibc puts a thread's descriptor at the top of its
 * stack, and in it the stack's base and size, side by side: only they add up to that top.
 * Returns 0 if there is no such pair. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t stack_base(uintptr_t descriptor)
{
    enum { SEARCHED_WORDS = 224, DESCRIPTOR_REACH_BYTES = 8192 };
    const uintptr_t *words = (const uintptr_t *)descriptor;
    for (size_t i = 0; i + 1 < SEARCHED_WORDS; i++) {
        uintptr_t base = words[i], bytes = words[i + 1];
        if (base > bytes && base < descriptor && base + bytes - descriptor < DESCRIPTOR_REACH_BYTES)
            return base;
    }
    return 0;
}

struct nmt_os_stack nmt_os_thread_stack(void)
{
    uintptr_t descriptor = (uintptr_t)pthread_self(), base = stack_base(descriptor);
    /* A child has one thread, which may have been any of its parent's. */
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (base != 0 && here - base < descriptor - base)
        return (struct nmt_os_stack){base, descriptor};
    uintptr_t top = (uintptr_t)__libc_stack_end;
    uint32_t thread_id = nmt_os_thread_id(), process_id = nmt_os_process_id();
    if (thread_id != 0 && process_id != 0 ? thread_id == process_id : base == 0)
        return (struct nmt_os_stack){top - NMT_DEEPEST_STACK_BYTES, top};
    return (struct nmt_os_stack){base != 0 ? base : descriptor - NMT_DEEPEST_STACK_BYTES,
                                 descriptor};
}

uintptr_t nmt_main_stack_top(void)
{
    return (uintptr_t)__libc_stack_end;
}
