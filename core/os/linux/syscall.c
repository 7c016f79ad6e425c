#include "os/linux/syscall.h"

#include <errno.h>
#include <unistd.h>

long nmt_syscall6(long number, long a, long b, long c, long d, long e, long f)
{
    int saved_errno = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1)
        result = -errno;
    errno = saved_errno;
    return result;
}
