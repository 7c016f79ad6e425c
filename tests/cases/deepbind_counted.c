/* An RTLD_DEEPBIND plugin allocates, maps and frees for itself, past any interposer.
 * Counting these takes more than symbol interposition. */
#include "case.h"

#ifdef PLUGIN
SITE int rand(void)
{
    return -7;
} /* wins over libc's only while the flag is honoured */

SITE void site_mapping(void)
{
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
}

SITE void site_deep_plugin(void)
{
    int (*volatile own_rand)(void) = rand;
    CHECK(own_rand() == -7);
    void *kept = malloc(46), *freed = malloc(500);
    CHECK(kept && freed);
    site_mapping();
    KEEP(kept);
    KEEP(freed);
    free(freed);
    KEEP(0);
}
#else
int main(void)
{
    void (*f)(void) =
        (void (*)(void))dlsym(open_plugin(1, RTLD_NOW | RTLD_DEEPBIND), "site_deep_plugin");
    CHECK(f);
    f();
    puts("expect malloc site_deep_plugin 46 1");
    printf("expect mmap site_mapping %zu %zu\n", PAGE, PAGE);
    puts("ok");
}
#endif
