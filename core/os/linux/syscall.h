/* System calls that bypass interposers and cancellation, and report errors without errno. */
#ifndef NMT_OS_LINUX_SYSCALL_H
#define NMT_OS_LINUX_SYSCALL_H

#include <sys/syscall.h>

/* Returns the result, or -errno. */
long nmt_syscall6(long number, long a, long b, long c, long d, long e, long f);

#define NMT_SYSCALL_(number, a, b, c, d, e, f, ...)                                                \
    nmt_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define NMT_SYSCALL(...) NMT_SYSCALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

#endif
