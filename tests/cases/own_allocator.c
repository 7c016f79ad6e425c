/* Defines malloc itself, on top of mmap and under a non-recursive lock, so an mmap hook that
 * allocates re-enters it. Only the mappings can be seen from outside. */
#include "case.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#ifndef PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP /* then a fault shows as a deadlock */
#define PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP PTHREAD_MUTEX_INITIALIZER
#endif

enum { ARENA = 64 << 20, LARGE = 1 << 20 };
typedef struct {
    size_t size, mapped;
} Header;
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static char *arena;
static size_t used;

SITE void site_arena(void)
{
    CHECK((arena = mmap(NULL, ARENA, RW, ANON | MAP_NORESERVE, -1, 0)) != MAP_FAILED);
}

SITE void *memalign(size_t align, size_t n)
{
    char *p = NULL;
    size_t mapped = 0;
    if (align < sizeof(Header))
        align = sizeof(Header);
    if (n > PTRDIFF_MAX / 2)
        return errno = ENOMEM, NULL;
    CHECK(!pthread_mutex_lock(&lock));
    if (!arena)
        site_arena();
    if (n >= LARGE && align == sizeof(Header)) {
        p = mmap(NULL, mapped = n + align, RW, ANON, -1, 0);
        p = p == MAP_FAILED ? NULL : p + align;
    } else {
        size_t at =
            (((uintptr_t)arena + used + sizeof(Header) + align - 1) & -align) - (uintptr_t)arena;
        if (at + n <= ARENA)
            p = arena + at, used = at + n;
    }
    if (p)
        ((Header *)p)[-1] = (Header){n, mapped};
    else
        errno = ENOMEM;
    pthread_mutex_unlock(&lock);
    return p;
}

SITE void free(void *p)
{
    if (!p)
        return;
    Header *h = (Header *)p - 1;
    CHECK(!pthread_mutex_lock(&lock));
    if (h->mapped)
        CHECK(!munmap(h, h->mapped));
    pthread_mutex_unlock(&lock);
}

SITE size_t malloc_usable_size(void *p)
{
    return p ? ((Header *)p)[-1].size : 0;
}

SITE void *malloc(size_t n)
{
    return memalign(1, n);
}

SITE void *calloc(size_t a, size_t b)
{
    return memalign(1, b && a > SIZE_MAX / b ? SIZE_MAX : a * b);
}

SITE void *aligned_alloc(size_t align, size_t n)
{
    return memalign(align, n);
}

SITE int posix_memalign(void **out, size_t align, size_t n)
{
    return (*out = memalign(align, n)) ? 0 : ENOMEM;
}

SITE void *realloc(void *old, size_t n)
{
    size_t had = malloc_usable_size(old);
    void *p = memalign(1, n);
    if (p && old)
        memcpy(p, old, had < n ? had : n), free(old);
    return p;
}

SITE void site_large(void)
{
    for (int i = 0; i < 10; i++) {
        void *p = malloc(2 * LARGE - sizeof(Header));
        CHECK(p);
        KEEP(p);
        if (i % 2)
            free(p);
    }
}

int main(int argc, char **argv)
{
    char *copy = strdup(argv[argc - 1]);
    KEEP(copy);
    CHECK(copy > arena && copy < arena + ARENA);
    site_large();
    printf("expect mmap site_arena %d %d\n", ARENA, ARENA);
    printf("expect mmap site_large %d %d\n", 10 * LARGE, 10 * LARGE);
    puts("ok");
}
