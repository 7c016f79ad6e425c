/* Paths, files and times. */
#ifndef NMT_REPORT_FILES_H
#define NMT_REPORT_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define NMT_NS_PER_SECOND INT64_C(1000000000)

/* Formats a path into storage that lasts until the end of the enclosing block. */
#define NMT_PATH(...) nmt_format_path((char[PATH_MAX]){0}, __VA_ARGS__)

/* Returns path. One that does not fit becomes "", which names no file. */
char *nmt_format_path(char path[PATH_MAX], const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Opens a file for reading, or returns -1. An untrusted path may name a pipe or a device, which
 * is not opened: errno is then EINVAL, or EISDIR for a folder. */
int nmt_open_regular(const char *path, struct stat *status);

/* True if the open file has no name left, or fd is -1. */
static inline bool nmt_is_unlinked(int fd)
{
    struct stat status;
    return fstat(fd, &status) != 0 || status.st_nlink == 0;
}

/* An O_PATH descriptor of what the path means to a process with that root, or -1. */
int nmt_find_under(const char *root, const char *path);

/* nmt's folder in one of the user's XDG base folders: the one that the variable names, or else that
 * at in_home. False unless it exists, or is made, and is the user's own. */
bool nmt_user_folder(char path[PATH_MAX], const char *variable, const char *in_home, bool makes);

static inline bool nmt_has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool nmt_has_suffix(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

static inline int64_t nmt_timespec_ns(struct timespec time)
{
    return time.tv_sec * NMT_NS_PER_SECOND + time.tv_nsec;
}

static inline int64_t nmt_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nmt_timespec_ns(now);
}

#endif
