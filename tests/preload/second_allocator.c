/* mimalloc beside the process's allocator: linked behind libc, or else loaded from LIBRARY. */
#include "case.h"

#include <mimalloc.h>

#ifdef LIBRARY
static void *library;
#define MI(name) ((__typeof__(mi_##name) *)dlsym(library, "mi_" #name))
#else
#define MI(name) mi_##name
#endif

static void *volatile block;

/* These lie closer together than any of glibc's blocks. */
SITE void site_tiny(void)
{
    for (int i = 0; i < 1000; i++) {
        CHECK(block = MI(malloc)(8));
        if (i % 4 == 0)
            MI(free_size)(block, 8);
    }
}

/* In some builds these call each other by name. */
SITE void site_layered(void)
{
    MI(free_aligned)(MI(memalign)(64, 100), 64);
    MI(free)(MI(reallocn)(MI(strdup)("seven b"), 10, 100));
    CHECK(MI(posix_memalign)((void **)&block, 32, 5000) == 0);
}

int main(void)
{
    free(block = malloc(1));
#ifdef LIBRARY
    CHECK(library = dlopen(LIBRARY, RTLD_LAZY));
#endif
    site_tiny();
    site_layered();
    CHECK(!MI(is_in_heap_region)(block = malloc(1)));
    puts("expect malloc site_tiny 6000 750");
    puts("expect malloc site_layered 5000 1");
    puts("expect total site_layered 6108 4");
    puts("ok");
}
