/* Calls _exit, so no destructor or exit handler runs, while three threads allocate. */
#include "case.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

enum { THREADS = 3 };
static sem_t ready;

SITE void site_kept(void)
{
    for (int i = 0; i < 100; i++) {
        leak(80);
    }
}

static void *churn(void *arg)
{
    site_kept();
    for (unsigned i = 0;; i++) {
        void *p = malloc(1 + i % 3000);
        KEEP(p);
        free(p);
        if (i == 2000)
            sem_post(&ready);
        if (i % 4096 == 0)
            sched_yield();
    }
    return arg;
}

int main(void)
{
    pthread_t t;
    sem_init(&ready, 0, 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&t, NULL, churn, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(!sem_wait(&ready));
    printf("expect malloc site_kept %d %d\nok\n", (THREADS + 1) * 8000, (THREADS + 1) * 100);
    fflush(stdout);
    site_kept();
    _exit(0);
}
