/* Does what its arguments say, one after another. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile kept;

static __attribute__((noinline)) void take_small(void)
{
    kept = malloc(10000000);
}

static __attribute__((noinline)) void take_large(void)
{
    kept = malloc(80000000);
}

static __attribute__((noinline)) void take_crumbs(void)
{
    for (int i = 0; i < 500000; i++)
        kept = malloc(100);
}

static __attribute__((noinline)) void take_one_crumb(void)
{
    kept = malloc(7);
}

static __attribute__((noinline)) void leak_steadily(void)
{
    for (;; usleep(1000))
        kept = malloc(1000);
}

static __attribute__((noinline)) void reserve_arena(void)
{
    kept = mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(kept, 1 << 20, PROT_READ | PROT_WRITE);
}

static sem_t started;

static void *idle(void *unused)
{
    sem_post(&started);
    pause();
    return unused;
}

static __attribute__((noinline)) void start_worker(void)
{
    static pthread_t thread;
    sem_init(&started, 0, 0);
    pthread_create(&thread, NULL, idle, NULL);
    sem_wait(&started);
}

/* Tells the test its PID, and goes on when that sends a byte. */
static void wait_for_test(void)
{
    char line[16]; /* dprintf() would hold a block while the test already looks */
    int length = snprintf(line, sizeof line, "%d\n", getpid());
    if (write(STDOUT_FILENO, line, (size_t)length) != length || read(STDIN_FILENO, line, 1) != 1)
        exit(0);
}

static void run_children(void)
{
    for (int i = 0; i < 200; i++) {
        if (fork() == 0) {
            take_small();
            _exit(0);
        }
        wait(NULL);
    }
}

static void detach(void)
{
    int ready[2];
    char byte;
    if (pipe(ready) != 0 || fork() != 0)
        exit(read(ready[0], &byte, 1) != 1);
    take_large();
    dprintf(ready[1], "!");
}

static void release(void)
{
    free(kept);
}

static void die(void)
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*perform)(void);
    } actions[] = {
        {"small", take_small},      {"large", take_large},
        {"leak", leak_steadily},    {"arena", reserve_arena},
        {"worker", start_worker},   {"wait", wait_for_test},
        {"children", run_children}, {"detach", detach},
        {"free", release},          {"die", die},
        {"crumbs", take_crumbs},    {"crumb", take_one_crumb},
    };
    for (int i = 1; i < argc; i++) {
        for (size_t a = 0; a < sizeof actions / sizeof actions[0]; a++) {
            if (strcmp(argv[i], actions[a].name) == 0)
                actions[a].perform();
        }
    }
    return 0;
}
