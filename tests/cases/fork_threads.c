/* Forks 30 times while two threads allocate, with atfork handlers that allocate. Each child
 * frees the parent's memory and allocates its own; the parent's numbers must not move. */
#include "case.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { FORKS = 30, N = 50 };
static void *blocks[N], *region, *volatile around_fork;
static atomic_int stop;

SITE void site_region(void)
{
    CHECK((region = mmap(NULL, 4 * PAGE, RW, ANON, -1, 0)) != MAP_FAILED);
}

SITE void site_kept(void)
{
    for (int i = 0; i < N; i++)
        CHECK(blocks[i] = malloc(90));
    site_region();
    KEEP(0);
}

SITE void site_child_only(void)
{
    leak(777);
}

SITE void site_atfork(void)
{
    CHECK(around_fork = malloc(123));
}

static void after_fork(void)
{
    free(around_fork);
}

SITE void site_map_unmap(void)
{
    CHECK(!munmap(mmap(NULL, PAGE, RW, ANON, -1, 0), PAGE));
}

SITE void *site_churn(void *arg)
{
    for (unsigned i = 0; !stop; i++) {
        void *p = malloc(1 + i % 3000);
        KEEP(p);
        free(p);
        if (i % 64 == 0)
            site_map_unmap();
        if (i % 256 == 0)
            sched_yield();
    }
    return arg;
}

int main(void)
{
    pthread_t t[2];
    site_kept();
    CHECK(!pthread_atfork(site_atfork, after_fork, after_fork));
    for (int i = 0; i < 2; i++)
        CHECK(!pthread_create(&t[i], NULL, site_churn, NULL));
    for (int n = 0; n < FORKS; n++) {
        pid_t pid = fork();
        if (pid == 0) {
            for (int i = 0; i < N; i++)
                free(blocks[i]);
            CHECK(!munmap(region, 4 * PAGE));
            site_child_only();
            site_kept();
            site_kept();
            if (n % 2)
                exit(0);
            _exit(0);
        }
        wait_ok(pid);
    }
    stop = 1;
    for (int i = 0; i < 2; i++)
        CHECK(!pthread_join(t[i], NULL));
    printf("expect malloc site_kept %d %d\n", 90 * N, N);
    printf("expect mmap site_region %zu %zu\n", 4 * PAGE, 4 * PAGE);
    puts("expect malloc site_child_only 0 0");
    puts("expect malloc site_atfork 0 0");
    puts("expect malloc site_churn 0 0");
    puts("expect mmap site_map_unmap 0 0");
    puts("ok");
}
