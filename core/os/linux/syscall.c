#include "os/linux/syscall.h"

#include "base/compiler.h"
#include "os/linux/seccomp.h"
#include "os/os.h"

#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <unistd.h>

#if defined(__x86_64__)

#include <asm/prctl.h>

#define THIS_ARCH AUDIT_ARCH_X86_64

static long enter_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* The thread pointer is the first word of the thread's own block. */
bool nmt_os_has_tls(void)
{
    uintptr_t self;
    __asm__("mov %%fs:0, %0" : "=r"(self));
    return self != 0;
}

uintptr_t nmt_os_thread_pointer(void)
{
    uintptr_t base = 0;
    NMT_SYSCALL(SYS_arch_prctl, ARCH_GET_FS, &base);
    return base;
}

#elif defined(__aarch64__)

#define THIS_ARCH AUDIT_ARCH_AARCH64

static long enter_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b,
                     x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e,
                     x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* A thread's own block begins with a pointer to its table of TLS modules. */
bool nmt_os_has_tls(void)
{
    void *const *block = __builtin_thread_pointer();
    return block != NULL && *block != NULL;
}

#else

/* Filters reject a CPU that they do not know, so under one nmt then makes no call at all. */
#define THIS_ARCH 0

static long enter_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    int saved_errno = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = saved_errno;
    return result;
}

bool nmt_os_has_tls(void)
{
    return true;
}

#endif

#ifndef __x86_64__
uintptr_t nmt_os_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}
#endif

static _Atomic int calls_under_way;

/* A call that must be undone counts as allowed only if its undoing is. */
static bool is_allowed(struct seccomp_data *call)
{
    /* No hook that must do without thread-local storage makes these. */
    bool maps = call->nr == SYS_mmap || call->nr == SYS_munmap || call->nr == SYS_mremap ||
                call->nr == SYS_madvise;
    if (!nmt_seccomp_allows(call))
        return maps && nmt_seccomp_spares_thread();
    if (call->nr == SYS_openat || call->nr == SYS_socket)
        call->nr = SYS_close;
    else if (call->nr == SYS_rt_sigprocmask && call->args[0] == SIG_BLOCK)
        call->args[0] = SIG_SETMASK;
    else
        return true;
    return nmt_seccomp_allows(call);
}

long nmt_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    struct seccomp_data call = {
        (int)number, THIS_ARCH, (uintptr_t)nmt_syscall6, {a, b, c, d, e, f}};
    /* Sequentially consistent: this call sees a new filter, or its installer sees this call. */
    atomic_fetch_add(&calls_under_way, 1);
    long result = is_allowed(&call) ? enter_kernel(number, a, b, c, d, e, f) : -EPERM;
    atomic_fetch_sub(&calls_under_way, 1);
    return result;
}

/* It spins, since a filter may forbid every way to wait. The bound, some tens of milliseconds, is
 * for a thread that is stopped in a call, or that vanished from one in a fork. */
void nmt_syscalls_drain(void)
{
    for (long spins = 1L << 27; spins > 0 && atomic_load(&calls_under_way) > 0; spins--) {
    }
}
