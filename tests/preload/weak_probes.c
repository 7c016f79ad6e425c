/* Looks for an allocator's extensions as BoringSSL, folly and RocksDB do, in a process that has
 * none of them. It must find nothing, from the program, its constructor or a plugin. */
#include "case.h"

extern void *mallocx(size_t bytes, int flags) __attribute__((weak));
extern void sdallocx(void *block, size_t bytes, int flags) __attribute__((weak));
extern void tc_free(void *block) __attribute__((weak));
extern void mi_free(void *block) __attribute__((weak));
extern void *_Znwm(size_t bytes) __attribute__((weak));

static void *(*volatile const in_data)(size_t, int) = mallocx;

__attribute__((constructor)) static void probe(void)
{
    CHECK(!mallocx && !sdallocx && !tc_free && !mi_free && !_Znwm && !in_data);
    CHECK(!dlsym(RTLD_DEFAULT, "mallocx") && dlerror());
    CHECK(!dlsym(RTLD_NEXT, "mi_malloc") && dlerror());
}

#ifndef PLUGIN
SITE void site_kept(void)
{
    leak(17);
}

int main(void)
{
    open_plugin(1, RTLD_NOW);
    site_kept();
    puts("expect malloc site_kept 17 1");
    puts("ok");
}
#endif
