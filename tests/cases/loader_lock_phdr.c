/* A dl_iterate_phdr callback, which holds the loader's list lock, allocates and then waits
 * for another thread to allocate from a call site never seen before. */
#include "case.h"

#include <link.h>
#include <pthread.h>
#include <semaphore.h>

static sem_t go, done;

SITE void site_in_callback(void)
{
    leak(41);
}

SITE void site_mapping(void)
{
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
}

SITE void site_other_thread(void)
{
    void *p = malloc(42);
    CHECK(p);
    site_mapping();
    KEEP(p);
}

static void *other(void *arg)
{
    CHECK(!sem_wait(&go));
    site_other_thread();
    sem_post(&done);
    return arg;
}

static int callback(struct dl_phdr_info *info, size_t size, void *arg)
{
    (void)info, (void)size, (void)arg;
    site_in_callback();
    sem_post(&go);
    CHECK(!sem_wait(&done));
    return 1;
}

int main(void)
{
    pthread_t t;
    sem_init(&go, 0, 0);
    sem_init(&done, 0, 0);
    CHECK(!pthread_create(&t, NULL, other, NULL));
    CHECK(dl_iterate_phdr(callback, NULL) == 1);
    CHECK(!pthread_join(t, NULL));
    puts("expect malloc site_in_callback 41 1");
    puts("expect malloc site_other_thread 42 1");
    printf("expect mmap site_mapping %zu %zu\n", PAGE, PAGE);
    puts("ok");
}
