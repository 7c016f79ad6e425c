/* Four threads swap blocks through shared slots, so most are freed by a thread other
 * than their allocator; main frees half the rest after those threads have ended. */
#include "case.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum { THREADS = 4, ROUNDS = 60000, SLOTS = 256 };
static _Atomic(size_t *) slots[SLOTS];

SITE size_t *site_produce(size_t n)
{
    size_t *p = malloc(n);
    CHECK(p);
    *p = n;
    return p;
}

static void *run(void *arg)
{
    uint32_t x = (uintptr_t)arg;
    for (int i = 0; i < ROUNDS; i++) {
        x = x * 1664525 + 1013904223;
        free(atomic_exchange(&slots[(x >> 24) % SLOTS], site_produce(8 + (x >> 8) % 500)));
    }
    return NULL;
}

int main(void)
{
    pthread_t t[THREADS];
    size_t bytes = 0, blocks = 0;
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&t[i], NULL, run, (void *)i));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(t[i], NULL));
    for (int i = 0; i < SLOTS; i++) {
        size_t *p = slots[i];
        if (i % 2)
            free(p);
        else if (p)
            bytes += *p, blocks++;
    }
    printf("expect malloc site_produce %zu %zu\nok\n", bytes, blocks);
}
