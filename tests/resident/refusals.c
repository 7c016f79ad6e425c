/* Preloaded into nmt, this plays a system that refuses what REFUSE names: "scan", like a kernel
 * before 6.7, or "memory", like Yama. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

static bool refuses(const char *what)
{
    const char *refused = getenv("REFUSE");
    return refused != NULL && strcmp(refused, what) == 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (!refuses("scan"))
        return ((__typeof__(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
    errno = ENOTTY;
    return -1;
}

int open(const char *path, int flags, ...)
{
    if (!refuses("memory") || strcmp(basename(path), "mem") != 0)
        return openat(AT_FDCWD, path, flags, 0600);
    errno = EACCES;
    return -1;
}
