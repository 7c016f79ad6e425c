/* Loads and unloads two plugins in turn, so they land on the same address. Their call sites
 * have the same offset but different names and frame sizes, which defeats stale caches. */
#include "case.h"

#ifdef PLUGIN
#if PLUGIN == 1
#define NAME  site_plugin_one
#define FRAME 200
#else
#define NAME  site_plugin_two
#define FRAME 3000
#endif
SITE void NAME(void)
{
    char frame[FRAME];
    KEEP(frame);
    void *p = malloc(1000 + PLUGIN);
    KEEP(p);
    KEEP(frame);
}
#else
SITE void site_host_one(void (*f)(void))
{
    f();
    KEEP(0);
}

SITE void site_host_two(void (*f)(void))
{
    f();
    KEEP(0);
}

SITE void site_host_both(void (*f)(void))
{
    f();
    KEEP(0);
}

int main(void)
{
    for (int i = 0; i < 20; i++) {
        void *handle = open_plugin(1 + i % 2, RTLD_NOW);
        void (*f)(void) =
            (void (*)(void))dlsym(handle, i % 2 ? "site_plugin_two" : "site_plugin_one");
        CHECK(f);
        (i % 2 ? site_host_two : site_host_one)(f);
        site_host_both(f); /* the very same return addresses for both plugins */
        CHECK(!dlclose(handle));
    }
    puts("expect malloc site_plugin_one 20020 20");
    puts("expect malloc site_plugin_two 20040 20");
    puts("expect malloc site_host_one 10010 10");
    puts("expect malloc site_host_two 10020 10");
    puts("expect malloc site_host_both 20030 20");
    puts("ok");
}
#endif
