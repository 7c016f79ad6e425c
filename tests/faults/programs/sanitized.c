/* Has a fault for each sanitizer to find: a leak, a race and an overflow. */
#include "program.h"

#include <sched.h>
#include <stdatomic.h>

static volatile int shared;
static _Alignas(64) atomic_int stored;

static void *race_and_leak(void *unused)
{
    shared = INT_MAX;
    atomic_store_explicit(&stored, 1, memory_order_relaxed);
    for (int i = 0; i < 100; i++)
        leak(100);
    return unused;
}

static void race(void)
{
    atomic_store(&stored, 0);
    pthread_t thread = start_thread(race_and_leak, NULL);
    /* Relaxed, so that the two stores are ordered in time and still race. */
    while (!atomic_load_explicit(&stored, memory_order_relaxed))
        sched_yield();
    shared = INT_MAX;
    CHECK(pthread_join(thread, NULL) == 0);
}

int main(void)
{
    say(1);
    /* ThreadSanitizer misses about one race in a thousand. */
    for (int round = 0; round < 5; round++)
        race();
    shared = shared + 1;
    return 0;
}
