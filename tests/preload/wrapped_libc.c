/* Replaces functions of libc and the loader, as ClickHouse, fakeroot and the sanitizers do, with
 * versions that work only once they have been set up. Here they never do. */
#include "case.h"

#include <pthread.h>

#define REPLACE(name)                                                                              \
    void replaced_##name(void) __asm__(#name);                                                     \
    void replaced_##name(void)                                                                     \
    {                                                                                              \
        CHECK(!#name " was called");                                                               \
    }

REPLACE(dl_iterate_phdr)
REPLACE(dlsym)
REPLACE(fstat)
REPLACE(getenv)
REPLACE(memcpy)
REPLACE(open)
REPLACE(strcmp)
REPLACE(strlen)
REPLACE(strncmp)
REPLACE(syscall)
REPLACE(time)

SITE void *site_kept(void *unused)
{
    leak(23);
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
    return unused;
}

int main(void)
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, site_kept, NULL) && !pthread_join(thread, NULL));
    site_kept(NULL);
    puts("expect malloc site_kept 46 2");
    printf("expect mmap site_kept %zu %zu\nok\n", 2 * PAGE, 2 * PAGE);
}
