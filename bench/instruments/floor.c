/* An interposer that records nothing: the least that any preloaded tracker can cost.
 * Like a tracker, it gets control back after an allocation, to see the address. */
#include <dlfcn.h>
#include <stdlib.h>

/* Found at the first call, which may come before any constructor. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(name) *next;                                                             \
        if (__builtin_expect(next == NULL, 0))                                                     \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        next;                                                                                      \
    })

static void *seen(void *block)
{
    __asm__ volatile("" : "+r"(block));
    return block;
}

void *malloc(size_t bytes)
{
    return seen(NEXT(malloc)(bytes));
}

void *calloc(size_t count, size_t bytes)
{
    return seen(NEXT(calloc)(count, bytes));
}

void *realloc(void *block, size_t bytes)
{
    return seen(NEXT(realloc)(block, bytes));
}

void free(void *block)
{
    NEXT(free)(block);
}
