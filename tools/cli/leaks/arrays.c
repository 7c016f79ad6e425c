#include "leaks/arrays.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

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

static void *populate(void *context)
{
    const struct iovec *array = context;
    madvise(array->iov_base, array->iov_len, MADV_POPULATE_WRITE);
    return NULL;
}

void leak_large_populate(void *one, void *other, size_t bytes_each)
{
    pthread_t helper;
    struct iovec first = {one, bytes_each}, second = {other, bytes_each};
    if (bytes_each >= HUGE_PAGE_BYTES && pthread_create(&helper, NULL, populate, &first) == 0) {
        populate(&second);
        pthread_join(helper, NULL);
    }
}
