/* A wrapper that takes blocks of 64 bytes from an allocator which it loads itself: LIBRARY, whose
 * names begin with PREFIX. It has one such block at a time. */
#include <dlfcn.h>
#include <stdlib.h>

void *__libc_malloc(size_t bytes); /* NOLINT: glibc's names */
void __libc_free(void *block);     /* NOLINT */

static void *(*other_malloc)(size_t bytes);
static void (*other_free)(void *block);
static void *taken;

__attribute__((constructor)) static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (library == NULL)
        abort();
    other_free = dlsym(library, PREFIX "free");
    other_malloc = dlsym(library, PREFIX "malloc");
}

void *malloc(size_t bytes)
{
    return bytes == 64 && other_malloc != NULL && taken == NULL ? taken = other_malloc(bytes)
                                                                : __libc_malloc(bytes);
}

void free(void *block)
{
    if (block == NULL || block != taken)
        return __libc_free(block);
    other_free(block);
    taken = NULL;
}
