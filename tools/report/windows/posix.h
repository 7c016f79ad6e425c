/* The parts of POSIX and of glibc that the portable files use, and MinGW lacks or has only for the
 * ANSI code page. The build puts this in front of every file.
 *
 * Paths are in UTF-8, and may have either kind of slash. Those that come from here have forward
 * ones. Files are binary, and no child inherits them. */
#ifndef NMT_REPORT_WINDOWS_POSIX_H
#define NMT_REPORT_WINDOWS_POSIX_H

/* MinGW's has 64 bits. */
#define _PID_T_
typedef int _pid_t, pid_t;
typedef unsigned uid_t;

/* These come first, so that the macros below do not rename their declarations. */
#include <direct.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#undef PATH_MAX
#define PATH_MAX 4096
#undef NAME_MAX
#define NAME_MAX 255

/* Files: posix_files.c. */

#define O_CLOEXEC   0
#define O_NOCTTY    0
#define O_NONBLOCK  0
#define ACCESSPERMS 0777
#define DEFFILEMODE 0666
#define S_BLKSIZE   512

#undef stat
#undef fstat
#define stat  nmt_stat
#define lstat nmt_stat
#define fstat nmt_fstat
struct stat {
    uint64_t st_dev, st_ino;
    unsigned st_mode, st_nlink;
    uid_t st_uid; /* 0, as is every user's: access lists keep them apart */
    int64_t st_size, st_blocks;
    struct timespec st_mtim;
};
int stat(const char *path, struct stat *status);
int fstat(int fd, struct stat *status);
#define geteuid() 0u

#define open     nmt_open
#define access   nmt_access
#define unlink   nmt_unlink
#define rename   nmt_rename
#define mkdir    nmt_mkdir
#define rmdir    nmt_rmdir
#define isatty   nmt_isatty
#define opendir  nmt_opendir
#define readdir  nmt_readdir
#define closedir nmt_closedir
#define dirent   nmt_dirent
#define DIR      struct nmt_listing
/* A new file whose mode lets no others in is private to the user. */
int open(const char *path, int flags, ...);
int access(const char *path, int mode);
int unlink(const char *path);
int rename(const char *from, const char *to);
int mkdir(const char *path, int mode);
int rmdir(const char *path);
int isatty(int fd);
/* That of NUL is /dev/null. */
char *realpath(const char *path, char *resolved);
/* These two move the file's position. */
ssize_t pread(int fd, void *out, size_t bytes, int64_t offset);
ssize_t pwrite(int fd, const void *data, size_t bytes, int64_t offset);
#define fdatasync _commit

enum { DT_REG, DT_DIR, DT_LNK };
struct dirent {
    int d_type;
    char d_name[3 * (NAME_MAX + 1)];
};
DIR;
DIR *opendir(const char *path);
struct dirent *readdir(DIR *listing);
int closedir(DIR *listing);

/* Streams: posix_streams.c. */

#define fopen           nmt_fopen
#define fclose          nmt_fclose
#define fputc_unlocked  fputc
#define fputs_unlocked  fputs
#define fwrite_unlocked fwrite
FILE *fopen(const char *path, const char *mode);
int fclose(FILE *stream);

/* These two are for writing. They deliver at fclose(), which the same thread must call. */
typedef struct {
    ssize_t (*write)(void *cookie, const char *data, size_t bytes);
} cookie_io_functions_t;
FILE *fopencookie(void *cookie, const char *mode, cookie_io_functions_t functions);
FILE *open_memstream(char **text, size_t *bytes);

/* The rest: posix.c. */

#define getenv        nmt_getenv
#define secure_getenv nmt_getenv
#define clock_gettime nmt_clock_gettime
#define strftime      nmt_strftime
#define getpid()      ((pid_t)_getpid())
char *getenv(const char *name);
int setenv(const char *name, const char *value, int replaces);
int clock_gettime(clockid_t clock, struct timespec *now);
size_t strftime(char *text, size_t size, const char *format, const struct tm *parts);
ssize_t getrandom(void *out, size_t bytes, unsigned flags);
#define GRND_NONBLOCK 0
#define getpagesize() (64 << 10) /* the unit of mappings */

void *reallocarray(void *items, size_t count, size_t item_bytes);
char *basename(const char *path);
char *strchrnul(const char *text, int letter);
char *strndup(const char *text, size_t most);
char *stpcpy(char *to, const char *from);
char *strcasestr(const char *text, const char *word);
void *memrchr(const void *data, int byte, size_t bytes);
void qsort_r(void *items, size_t count, size_t item_bytes,
             int (*compare)(const void *, const void *, void *), void *context);
int wcwidth(wchar_t letter);
#define be32toh __builtin_bswap32

/* free() takes no block of _aligned_malloc(). The build leaves out AVX, so no instruction needs
 * more than malloc() gives. */
#define aligned_alloc(alignment, bytes) ((void)(alignment), malloc(bytes))

#endif
