/* Lets one set of tests run on Linux and on Windows, where MinGW has threads and semaphores but
 * lacks the few functions below. */
#ifndef NMT_TESTS_PORTABLE_H
#define NMT_TESTS_PORTABLE_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef _WIN32

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Code that needs fork(), signals or resource limits stands under #if HAS_POSIX. Its test is listed
 * with posix_unit_test(), and elsewhere shows as skipped. */
#define HAS_POSIX             1
#define posix_unit_test       cmocka_unit_test
#define posix_unit_test_setup cmocka_unit_test_setup

#define MODULE_SUFFIX ".so"

static inline bool is_loaded(const void *address)
{
    return dladdr(address, &(Dl_info){0}) != 0;
}

#else

#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>

#define HAS_POSIX                          0
#define posix_unit_test(test)              ((struct CMUnitTest){#test, .test_func = skip_test})
#define posix_unit_test_setup(test, setup) posix_unit_test(test)

#ifdef skip /* cmocka's */
static inline void skip_test(void **state)
{
    (void)state;
    skip();
}
#endif

#define MODULE_SUFFIX         ".dll"
#define dlopen(path, flags)   LoadLibraryA(path)
#define dlsym(handle, name)   GetProcAddress(handle, name)
#define dlclose(handle)       (!FreeLibrary(handle))
#define malloc_usable_size    _msize
#define pause()               Sleep(INFINITE)
#define setenv(name, text, _) _putenv_s(name, text)

static inline bool is_loaded(const void *address)
{
    return RtlPcToFileHeader((void *)address, &(void *){0}) != NULL;
}

/* With 31 bits, as in glibc. */
#undef rand_r
static inline int rand_r(unsigned *seed)
{
    *seed = *seed * 1103515245 + 12345;
    return (int)((*seed ^ *seed >> 15) * 0x9e3779b97f4a7c15 >> 33);
}

static inline ssize_t getline(char **line, size_t *capacity, FILE *file)
{
    size_t length = 0;
    for (int c = 0; c != '\n' && (c = getc(file)) != EOF;) {
        if (length + 2 > *capacity && (*line = realloc(*line, *capacity = 2 * length + 80)) == NULL)
            abort();
        (*line)[length++] = (char)c;
        (*line)[length] = '\0';
    }
    return length > 0 ? (ssize_t)length : -1;
}

#endif

#endif
