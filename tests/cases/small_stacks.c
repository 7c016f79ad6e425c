/* 500 threads alive at once on PTHREAD_STACK_MIN stacks, each using 4 KiB itself before
 * it allocates. Large static TLS or large frames inside malloc do not fit. */
#include "case.h"

#include <pthread.h>
#include <string.h>

enum { THREADS = 500 };
static pthread_barrier_t all_alive;

SITE void site_small_stack(void)
{
    char used[4096];
    memset(used, 1, sizeof used);
    KEEP(used);
    void *p = malloc(44);
    CHECK(p);
    KEEP(p);
    KEEP(used);
}

static void *run(void *arg)
{
    site_small_stack();
    pthread_barrier_wait(&all_alive);
    site_small_stack();
    return arg;
}

int main(void)
{
    static pthread_t t[THREADS];
    pthread_attr_t attr;
    site_small_stack(); /* binds the lazy symbols on the big stack */
    CHECK(!pthread_barrier_init(&all_alive, NULL, THREADS));
    const size_t bytes = PTHREAD_STACK_MIN > 6144 ? PTHREAD_STACK_MIN : 6144; /* musl's is 2 KiB */
    CHECK(!pthread_attr_init(&attr) && !pthread_attr_setstacksize(&attr, bytes));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&t[i], &attr, run, NULL));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(t[i], NULL));
    printf("expect malloc site_small_stack %d %d\nok\n", 44 * (2 * THREADS + 1), 2 * THREADS + 1);
}
