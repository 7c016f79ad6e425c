/* Threads allocate and map with a cancellation pending, from their very first allocation, in the
 * parent and in a child that has just forked. None of those calls is a cancellation point. */
#include "new_stacks.h"

#include <pthread.h>

#define STACKS 20000

static volatile int finished;

SITE void site_pending(void)
{
    for (unsigned path = 1; path <= STACKS; path++)
        leak_by_path(path);
    CHECK(!munmap(mmap(NULL, PAGE, RW, ANON, -1, 0), PAGE));
}

static void *run(void *unused)
{
    CHECK(!pthread_cancel(pthread_self()));
    pid_t child = fork();
    site_pending();
    if (child == 0)
        _exit(42);
    finished = 1;
    pthread_testcancel();
    return unused;
}

int main(void)
{
    pthread_t thread;
    void *result = NULL;
    int status = 0;
    CHECK(!pthread_create(&thread, NULL, run, NULL) && !pthread_join(thread, &result));
    CHECK(result == PTHREAD_CANCELED && finished);
    CHECK(wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 42);
    printf("expect malloc site_pending %d %d\nok\n", 8 * STACKS, STACKS);
}
