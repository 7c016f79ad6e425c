/* Has as many stacks as its input has shapes, like a recursive parser. */
#include "program.h"

#include <stdbool.h>

enum { THREADS = 4 };

static SITE void hold(void)
{
    leak(32);
}

static void hold_everywhere(void)
{
    by_many_paths(amount, hold);
}

static void *churn_share(void *first)
{
    for (unsigned long bits = (uintptr_t)first; bits < amount; bits += THREADS)
        by_path(bits, 24, churn);
    return NULL;
}

static void churn_on_threads(void)
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        threads[i] = start_thread(churn_share, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static SITE void late_leak(void)
{
    for (unsigned long i = 0; i < amount; i++)
        leak(1000);
}

static volatile bool is_leaking;

static SITE void handle(void)
{
    void *block = malloc(1000);
    CHECK(block != NULL);
    KEEP(block);
    if (!is_leaking)
        free(block);
}

/* The leak takes a path that no request took: a new stack, in which no frame is new. */
static SITE void serve(void)
{
    for (unsigned long i = 0; i < amount; i++)
        by_path(is_leaking ? 0x555555 : i, 24, handle);
}

static SITE void leak_or_buffer(void)
{
    void *block = malloc(is_leaking ? 64 : 100000);
    KEEP(block);
    if (!is_leaking)
        free(block);
}

/* Large buffers from ever new stacks come and go, with the same innermost frames as the leak. */
static void leak_among_buffers(void)
{
    for (unsigned long i = 0; i < 21 * amount; i++) {
        is_leaking = i % 21 == 0;
        by_path((is_leaking ? 0x5555 : i % 0x5000) | 0xff0000, 24, leak_or_buffer);
    }
}

static void spring_leak(void)
{
    is_leaking = true;
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"churn", churn_everywhere},
        {"hold", hold_everywhere},
        {"threads", churn_on_threads},
        {"leak", late_leak},
        {"serve", serve},
        {"spring-leak", spring_leak},
        {"wait", wait_for_test},
        {"buffers", leak_among_buffers},
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
