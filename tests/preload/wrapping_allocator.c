/* A wrapper that builds malloc() on the next calloc(), which must not count the block again. */
#include <dlfcn.h>
#include <stdlib.h>

void *malloc(size_t bytes)
{
    static void *(*next_calloc)(size_t, size_t);
    if (next_calloc == NULL)
        next_calloc = dlsym(RTLD_NEXT, "calloc");
    return next_calloc(1, bytes);
}
