/* A plugin's constructor, which runs under the loader's main lock, waits for a new thread that
 * makes the first call in the process to several entry points. */
#include "case.h"

#ifdef PLUGIN
#include <malloc.h>
#include <pthread.h>

SITE void *site_under_lock(void *unused)
{
    KEEP(valloc(1));
    KEEP(memalign(64, 2));
    KEEP(reallocarray(NULL, 2, 2));
    CHECK(!munmap(mremap(mmap(NULL, PAGE, RW, ANON, -1, 0), PAGE, 2 * PAGE, MREMAP_MAYMOVE),
                  2 * PAGE));
    return unused;
}

__attribute__((constructor)) static void wait_for_thread(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, site_under_lock, NULL) && !pthread_join(thread, NULL));
}
#else
int main(void)
{
    open_plugin(1, RTLD_NOW);
    puts("expect malloc site_under_lock 7 3");
    puts("ok");
}
#endif
