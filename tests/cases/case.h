/* What the cases share. A case is a legal but awkward program that knows nothing of nmt. It exits
 * with 0, prints "ok" last, and before that the numbers that a report must show:
 *
 *   expect malloc FUNCTION BYTES BLOCKS        live at the end, under FUNCTION
 *   expect total FUNCTION BYTES BLOCKS         ever allocated under FUNCTION
 *   expect mmap FUNCTION RESERVED COMMITTED    still mapped, reserved under FUNCTION
 *
 * A source that names PLUGIN is also built as NAME-1.so and NAME-2.so, with PLUGIN as 1 and 2. */
#ifndef NMT_TESTS_CASE_H
#define NMT_TESTS_CASE_H

#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __GLIBC__
#define GLIBC_BEFORE(minor) (__GLIBC_MINOR__ < (minor))
#else
#define GLIBC_BEFORE(minor) 0
#endif

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif

/* A function that keeps its frame and its plain name. */
#ifdef __cplusplus
#define SITE extern "C" OWN_FRAME
#else
#define SITE OWN_FRAME
#endif

/* Hides a value from the optimiser. As a function's last statement it prevents a tail call. */
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition), _exit(1)))

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))
#define RW   (PROT_READ | PROT_WRITE)
#define ANON (MAP_PRIVATE | MAP_ANONYMOUS)

static volatile size_t too_big __attribute__((unused)) = PTRDIFF_MAX - 65536;

static inline __attribute__((always_inline)) void leak(size_t bytes)
{
    void *block = malloc(bytes);
    CHECK(block);
    KEEP(block);
}

static inline const char *self_path(void)
{
    static char path[PATH_MAX];
    if (!path[0])
        CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    return path;
}

static inline void *open_plugin(int number, int flags)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s-%d.so", self_path(), number);
    void *handle = dlopen(path, flags);
    CHECK(handle);
    return handle;
}

static inline void wait_ok(pid_t pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

#endif
