/* System calls that bypass interposers and cancellation, and touch no thread-local storage, errno
 * included. One that the host's seccomp filter would not allow is not made, and fails with EPERM.
 */
#ifndef NMT_OS_LINUX_SYSCALL_H
#define NMT_OS_LINUX_SYSCALL_H

#include <sys/syscall.h>

/* Returns the result, or -errno. */
long nmt_syscall6(long number, long a, long b, long c, long d, long e, long f);

#define NMT_SYSCALL_(number, a, b, c, d, e, f, ...)                                                \
    nmt_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define NMT_SYSCALL(...) NMT_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Waits, for a bounded time, for the calls that other threads have checked and not yet made. */
void nmt_syscalls_drain(void);

#endif
