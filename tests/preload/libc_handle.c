/* Takes functions from a handle on libc, as Python's ctypes does, and in other ways that pass the
 * global scope by. Under another allocator they belong to a second heap. */
#include "case.h"

#include <gnu/lib-names.h>

#ifdef PLUGIN
SITE void site_next(void)
{
    void *(*next_calloc)(size_t, size_t) = dlsym(RTLD_NEXT, "calloc");
    CHECK(next_calloc && next_calloc(3, 1000));
}

SITE void site_deep(void)
{
    leak(400);
}
#else
static void *libc;
#define OF_LIBC(name) ((__typeof__(name) *)dlsym(libc, #name))

SITE void site_kept(void)
{
    CHECK(OF_LIBC(realloc)(OF_LIBC(malloc)(5), 90000));
}

/* Where libc is the allocator, blocks may cross over. */
SITE void site_freed(int is_one_heap)
{
    CHECK(is_one_heap == (OF_LIBC(malloc) == malloc));
    for (int i = 0; i < 100; i++)
        OF_LIBC(free)(is_one_heap ? malloc(100) : OF_LIBC(malloc)(100));
    KEEP(0);
}

/* tcmalloc has an mmap() of its own in front of libc's, which is then left alone. */
SITE void site_mapped(void)
{
    char *pages = OF_LIBC(mmap)(NULL, 3 * PAGE, RW, ANON, -1, 0);
    CHECK(pages != MAP_FAILED && OF_LIBC(munmap)(pages, PAGE) == 0);
}

int main(void)
{
    CHECK(libc = dlopen(LIBC_SO, RTLD_NOW));
    site_kept();
    site_freed(!dlsym(RTLD_DEFAULT, "mallocx") && !dlsym(RTLD_DEFAULT, "tc_malloc") &&
               !dlsym(RTLD_DEFAULT, "mi_malloc"));
    site_mapped();
    ((void (*)(void))dlsym(open_plugin(1, RTLD_NOW), "site_next"))();
    ((void (*)(void))dlsym(open_plugin(2, RTLD_LAZY | RTLD_DEEPBIND), "site_deep"))();
    puts("expect malloc site_kept 90000 1");
    puts("expect total site_kept 90005 2");
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 10000 100");
    puts("expect total site_next 3000 1");
    puts("expect total site_deep 400 1");
    if (!dlsym(RTLD_DEFAULT, "tc_malloc"))
        printf("expect mmap site_mapped %zu %zu\n", 2 * PAGE, 2 * PAGE);
    puts("ok");
}
#endif
