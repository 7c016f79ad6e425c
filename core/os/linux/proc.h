/* Reading /proc, with the guarantees of os.h. */
#ifndef NMT_OS_LINUX_PROC_H
#define NMT_OS_LINUX_PROC_H

#include "os/linux/syscall.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

/* Returns the length, which is 0 on failure. Adds no NUL. */
static inline size_t nmt_read_small_file(const char *path, char *text, size_t capacity)
{
    long file = NMT_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    long length = NMT_SYSCALL(SYS_read, file, text, capacity);
    NMT_SYSCALL(SYS_close, file);
    return length > 0 ? (size_t)length : 0;
}

enum { NMT_GVISOR_NAMESPACE = 1 };

/* The number of the namespace that a link in /proc leads to, or 0. Linux's are all above INT32_MAX.
 * gVisor makes up a small one at each look, so its namespaces count as one. */
static inline uint64_t nmt_namespace_at(const char *path)
{
    struct stat status = {0};
    if (NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0)
        return 0;
    return status.st_ino > INT32_MAX ? status.st_ino : NMT_GVISOR_NAMESPACE;
}

enum nmt_stat_field {
    NMT_STAT_NAME = 2,
    NMT_STAT_STATE,
    NMT_STAT_PARENT,
    NMT_STAT_START_TICKS = 22,
    NMT_STAT_EXIT_SIGNAL = 38
};

/* A field after the name in a line of /proc/PID/stat, up to the end of the line; "" if it has none.
 */
static inline const char *nmt_stat_field(const char *line, enum nmt_stat_field wanted)
{
    const char *at = strrchr(line, ')'); /* the name may hold anything */
    for (unsigned field = NMT_STAT_NAME; field < wanted && at != NULL; field++)
        at = strchr(at + 1, ' ');
    return at != NULL ? at + 1 : "";
}

#endif
