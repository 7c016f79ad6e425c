#include "os/nap.h"

#include "os/linux/syscall.h"

#include <time.h>

void nmt_os_nap(long nanoseconds)
{
    const struct timespec length = {.tv_nsec = nanoseconds};
    NMT_SYSCALL(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &length, 0);
}
