#include "leaks/arrays.h"

#include "os/linux/constants.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* A small process is scanned sooner than a huge page is cleared. */
static size_t mapped_bytes(size_t bytes)
{
    return bytes < HUGE_PAGE_BYTES / 2 ? bytes : NMT_ROUND_UP(bytes, (size_t)HUGE_PAGE_BYTES);
}

bool leak_large_grow(void *at, size_t *capacity, size_t wanted, size_t item_bytes)
{
    void *start;
    memcpy(&start, at, sizeof start);
    const size_t more = NMT_MAX(2 * *capacity, wanted), bytes = mapped_bytes(more * item_bytes);
    start = start == NULL
                ? mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                : mremap(start, mapped_bytes(*capacity * item_bytes), bytes, MREMAP_MAYMOVE);
    if (start == MAP_FAILED)
        return false;
    madvise(start, bytes, MADV_HUGEPAGE);
    memcpy(at, &start, sizeof start);
    *capacity = more;
    return true;
}

void leak_large_unmap(void *start, size_t bytes)
{
    if (start != NULL)
        munmap(start, mapped_bytes(bytes));
}

/* From the ends backwards: whoever fills the arrays comes from the front, and two threads that
 * fault on one huge page would each clear one. Swapping 0 for 0 is a write that changes nothing.
 * MADV_POPULATE_WRITE would hold the lock that every other thread needs to map memory. */
static void *populate(void *context)
{
    const struct leak_populator *populator = context;
    const size_t page_bytes = (size_t)getpagesize();
    for (size_t page = populator->bytes_each / page_bytes; page-- > 0;)
        for (size_t i = 0; i < NMT_COUNT_OF(populator->arrays); i++)
            atomic_compare_exchange_strong((atomic_char *)populator->arrays[i] + page * page_bytes,
                                           &(char){0}, 0);
    return NULL;
}

void leak_populator_start(struct leak_populator *populator, void *one, void *other,
                          size_t bytes_each)
{
    *populator = (struct leak_populator){{one, other}, .bytes_each = bytes_each};
    populator->is_running = bytes_each >= HUGE_PAGE_BYTES &&
                            pthread_create(&populator->thread, NULL, populate, populator) == 0;
}

void leak_populator_await(struct leak_populator *populator)
{
    if (populator->is_running)
        pthread_join(populator->thread, NULL);
    populator->is_running = false;
}
