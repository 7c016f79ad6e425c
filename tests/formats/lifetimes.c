/* Allocates in known patterns, each under a function of its own, prints its PID, and exits at the
 * end of its input. With the argument "fork", a child calls inner() once and does the waiting. */
#include "../cases/case.h"

#include <pthread.h>
#include <string.h>

enum { ROUNDS = 1000 };

static inline __attribute__((always_inline)) void *take(size_t bytes)
{
    void *block = malloc(bytes);
    KEEP(block);
    return block;
}

/* Each size takes another path through the block table. */
SITE static void *of_every_size(void *unused)
{
    static const size_t sizes[] = {0, 8, 64, 600, 5000, 40000, 1 << 20, 1 << 28};
    for (size_t i = 0; i < ROUNDS; i++)
        free(take(sizes[i % 8]));
    return unused;
}

/* More often than a site's narrow tally can count. */
SITE static void very_often(void)
{
    for (int i = 0; i < 600 * ROUNDS; i++)
        free(take(32));
}

SITE static void zeroed_and_aligned(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *block = i % 2 ? calloc(3, 40) : aligned_alloc(64, 128);
        KEEP(block);
        free(block);
    }
}

/* The block that is freed has the stack and the size of the newest, but is another. */
SITE static void replaced(void)
{
    void *old = NULL;
    for (int i = 0; i < ROUNDS; i++) {
        void *next = take(64);
        free(old);
        old = next;
    }
    free(old);
}

SITE static void inner(void)
{
    free(take(64));
}

SITE static void outer(void)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *block = take(64);
        inner();
        free(block);
    }
}

SITE static void grown(void)
{
    void *block = NULL;
    for (size_t i = 1; i <= ROUNDS; i++)
        KEEP(block = realloc(block, 30 * i));
    free(block);
}

SITE static void *made_elsewhere(void *unused)
{
    (void)unused;
    return take(64);
}

/* It takes over the shard of the thread that made the block. */
static void *free_block(void *block)
{
    free(block);
    return NULL;
}

static void *on_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0 &&
          pthread_join(thread, &argument) == 0);
    return argument;
}

static pthread_barrier_t turn;

/* Another thread allocates and frees between each malloc() and its free(). */
SITE static void *in_turns(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *block = take(64);
        pthread_barrier_wait(&turn);
        free(block);
        pthread_barrier_wait(&turn);
    }
    return unused;
}

SITE static void uniform(void)
{
    for (int i = 0; i < 300; i++)
        leak(100);
}

SITE static void mixed(void)
{
    for (volatile int i = 0; i < 1011; i++) { /* or a compiler may make a call for each size */
        const volatile size_t bytes = i < 1000 ? 24 : i < 1010 ? 3000 : 1 << 20;
        leak(bytes);
    }
}

int main(int argc, char **argv)
{
    of_every_size(NULL);
    very_often();
    zeroed_and_aligned();
    replaced();
    outer();
    grown();
    on_thread(free_block, on_thread(made_elsewhere, NULL));
    pthread_t threads[2];
    pthread_barrier_init(&turn, NULL, 2);
    for (int i = 0; i < 2; i++)
        CHECK(pthread_create(&threads[i], NULL, in_turns, NULL) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    uniform();
    mixed();
    if (argc > 1 && strcmp(argv[1], "fork") == 0) {
        if (fork() != 0)
            return wait(NULL) < 0;
        inner();
    }
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF) {
    }
    return 0;
}
