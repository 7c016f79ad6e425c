/* realloc gives up an address before it returns, and another thread is handed that address. Blocks
 * this large are mappings, which all threads get from the same place. */
#include "case.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#define THREADS 4
#define BYTES   ((size_t)64 << 10)

static _Atomic uintptr_t being_resized[THREADS];
static atomic_uint overlaps, kept;

static void note_overlap(const void *block, uintptr_t self)
{
    for (uintptr_t other = 0; other < THREADS; other++)
        overlaps += other != self && being_resized[other] == (uintptr_t)block;
}

SITE void *site_racing(void *argument)
{
    uintptr_t self = (uintptr_t)argument;
    for (unsigned round = 0; round < 2000 || overlaps < 20; round++) {
        void *block = malloc(BYTES);
        CHECK(block);
        note_overlap(block, self);
        being_resized[self] = (uintptr_t)block;
        block = realloc(block, 3 * BYTES);
        being_resized[self] = 0;
        CHECK(block);
        if (round % 64 == 0 && round < 2000)
            kept++;
        else
            free(block);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    CHECK(mallopt(M_MMAP_THRESHOLD, 4096) && mallopt(M_TOP_PAD, 0) && mallopt(M_ARENA_MAX, 1));
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, site_racing, (void *)i));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    printf("expect malloc site_racing %zu %u\nok\n", 3 * BYTES * kept, kept);
}
