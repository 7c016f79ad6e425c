/* An RTLD_DEEPBIND plugin binds straight to libc's malloc and free, past any interposer, and
 * trades blocks with the host. Only blocks that the host alone handles are expected. */
#include "case.h"

#ifdef PLUGIN
SITE void *plugin_alloc(size_t n)
{
    void *p = malloc(n);
    CHECK(p);
    return p;
}

SITE void plugin_free(void *p)
{
    free(p);
    KEEP(0);
}

/* Wins over libc's only while the flag is honoured. */
SITE int rand(void)
{
    return -7;
}

SITE int plugin_is_deep(void)
{
    int (*volatile f)(void) = rand;
    return f() == -7;
}
#else
SITE void site_host_kept(void)
{
    leak(45);
}

int main(void)
{
    void *handle = open_plugin(1, RTLD_NOW | RTLD_DEEPBIND);
    void *(*plugin_alloc)(size_t) = (void *(*)(size_t))dlsym(handle, "plugin_alloc");
    void (*plugin_free)(void *) = (void (*)(void *))dlsym(handle, "plugin_free");
    int (*plugin_is_deep)(void) = (int (*)(void))dlsym(handle, "plugin_is_deep");
    CHECK(plugin_alloc && plugin_free && plugin_is_deep && plugin_is_deep());
    for (int i = 0; i < 100; i++) {
        free(plugin_alloc(200));
        void *p = realloc(plugin_alloc(300), 3000);
        CHECK(p);
        free(p);
        plugin_free(malloc(45));
        site_host_kept(); /* reuses the address that was just freed unseen */
    }
    puts("expect malloc site_host_kept 4500 100");
    puts("ok");
}
#endif
