/* Calls exit, with all its handlers and destructors, while threads are allocating from new stacks,
 * mapping, starting and ending. Children do the same first, to try the race many times. */
#include "new_stacks.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

static atomic_uint paths;

static void *work(void *unused)
{
    for (int i = 0; i < 50; i++)
        leak_by_path(++paths);
    CHECK(!munmap(mmap(NULL, PAGE, RW, ANON, -1, 0), PAGE));
    return unused;
}

static void *start_workers(void *unused)
{
    for (pthread_t thread;;)
        CHECK(!pthread_create(&thread, NULL, work, NULL) && !pthread_join(thread, NULL));
    return unused;
}

static void wait_for_progress(void)
{
    for (unsigned goal = paths + 200; paths < goal;)
        sched_yield();
}

/* exit's last act is to flush the streams, so this shows that the threads outlive all cleanup. */
static ssize_t last_flush(void *cookie, const char *data, size_t bytes)
{
    (void)cookie, (void)data;
    wait_for_progress();
    return (ssize_t)bytes;
}

static void exit_in_a_race(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        CHECK(!pthread_create(&thread, NULL, start_workers, NULL));
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = last_flush});
    CHECK(stream && fputc('x', stream) == 'x');
    wait_for_progress();
    exit(0);
}

SITE void site_kept(void)
{
    leak(29);
}

int main(void)
{
    site_kept();
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0)
            exit_in_a_race();
        wait_ok(child);
    }
    puts("expect malloc site_kept 29 1");
    puts("ok");
    exit_in_a_race();
}
