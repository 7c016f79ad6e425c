/* Four threads map, move and unmap at once, so the kernel hands an address that one thread
 * has just released to another before the first has returned from munmap or mremap. */
#include "case.h"

#include <pthread.h>

enum { ROUNDS = 4000, EVERY = 8 };

#define RACER(name, prot)                                                                          \
    SITE void *name(void *arg)                                                                     \
    {                                                                                              \
        size_t page = PAGE;                                                                        \
        for (int i = 0; i < ROUNDS; i++) {                                                         \
            char *p = mmap(NULL, 2 * page, prot, ANON, -1, 0);                                     \
            CHECK(p != MAP_FAILED);                                                                \
            if (i % EVERY == 0)                                                                    \
                continue;                                                                          \
            size_t pages = i % 3 ? 2 : 4;                                                          \
            if (pages == 4)                                                                        \
                CHECK((p = mremap(p, 2 * page, 4 * page, MREMAP_MAYMOVE)) != MAP_FAILED);          \
            CHECK(!munmap(p, pages * page));                                                       \
        }                                                                                          \
        return arg;                                                                                \
    }
RACER(site_committed, RW)
RACER(site_reserved, PROT_NONE)

int main(void)
{
    pthread_t t[4];
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_create(&t[i], NULL, i % 2 ? site_committed : site_reserved, NULL));
    for (int i = 0; i < 4; i++)
        CHECK(!pthread_join(t[i], NULL));
    size_t kept = 2 * (ROUNDS / EVERY) * 2 * PAGE;
    printf("expect mmap site_committed %zu %zu\n", kept, kept);
    printf("expect mmap site_reserved %zu 0\n", kept);
    puts("ok");
}
