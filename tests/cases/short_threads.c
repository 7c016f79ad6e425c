/* 5000 short threads, ten at a time; each keeps one block and hands one to main. */
#include "case.h"

#include <pthread.h>

enum { THREADS = 5000, BATCH = 10 };

SITE void *site_thread(void *arg)
{
    void *kept = malloc(33), *handed = malloc(500);
    CHECK(kept && handed && !arg);
    KEEP(kept);
    return handed;
}

int main(void)
{
    pthread_attr_t attr;
    CHECK(!pthread_attr_init(&attr) && !pthread_attr_setstacksize(&attr, 256 << 10));
    for (int n = 0; n < THREADS; n += BATCH) {
        pthread_t t[BATCH];
        for (int i = 0; i < BATCH; i++)
            CHECK(!pthread_create(&t[i], &attr, site_thread, NULL));
        for (int i = 0; i < BATCH; i++) {
            void *handed;
            CHECK(!pthread_join(t[i], &handed));
            free(handed);
        }
    }
    printf("expect malloc site_thread %d %d\nok\n", 33 * THREADS, THREADS);
}
