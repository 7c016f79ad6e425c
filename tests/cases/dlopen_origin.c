/* Opens plugins by $ORIGIN and asks for RTLD_NEXT from inside one. Both depend on who the
 * caller is, so they break when dlopen or dlsym is wrapped carelessly. */
#include "case.h"

#include <string.h>

#ifdef PLUGIN
SITE void site_in_plugin(void)
{
    leak(47);
}

SITE int next_is_libc(void)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    return !libc || dlsym(RTLD_NEXT, "malloc") == dlsym(libc, "malloc");
}
#else
int main(void)
{
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "$ORIGIN%s-1.so", strrchr(self_path(), '/'));
    void *handle = dlopen(path, RTLD_NOW);
    CHECK(handle);
    void (*f)(void) = (void (*)(void))dlsym(handle, "site_in_plugin");
    int (*next_is_libc)(void) = (int (*)(void))dlsym(handle, "next_is_libc");
    CHECK(f && next_is_libc && next_is_libc());
    f();
    puts("expect malloc site_in_plugin 47 1");
    puts("ok");
}
#endif
