/* A linked program that has queries and limits, for the tests under `nmt run`. The first argument
 * picks a part, which prints what it finds. */
#include <nmt/nmt.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static const size_t mib = 1 << 20;
static void *volatile kept;

static char *map(size_t bytes, int flags)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static nmt_stats stats_of(nmt_category category)
{
    nmt_stats stats = {0};
    nmt_category_stats(category, &stats);
    return stats;
}

/* Two stay open under one name, and one is closed. */
static void run_queries(void)
{
    for (size_t i = 1; i <= 3; i++) {
        nmt_category query = nmt_category_open(nmt_category_get("tenant"), "query");
        nmt_category outer = nmt_scope_swap(query);
        kept = malloc(1000 * i);
        kept = mremap(map(mib, 0), mib, i * mib, MREMAP_MAYMOVE);
        /* A call that fails puts its regions back. */
        kept = mremap(kept, i * mib, (size_t)1 << 60, MREMAP_MAYMOVE);
        nmt_scope_swap(outer);
        if (i == 3) {
            nmt_budget_set_hard(query, 0);
            nmt_charge(query, 1);
            nmt_category_close(query);
        }
    }
}

static void fill_slab(void)
{
    nmt_category cache = nmt_category_get("cache");
    char *slab = kept = malloc(mib);
    int granted = 0;
    nmt_budget_set_hard(cache, 4096);
    for (size_t i = 0; i < 1000; i++)
        granted += nmt_pool_record(cache, slab + i * 1024, 1024) == NMT_OK;
    printf("%d\n", granted);
}

static nmt_category mapper;
static atomic_int grown, most_grown, refusals;

/* The budget has room for one of the threads to grow at a time. */
static void *grow_and_shrink(void *unused)
{
    nmt_scope_swap(mapper);
    char *pages = map(16 * mib, MAP_NORESERVE);
    for (int i = 0; pages != MAP_FAILED && (i < 20000 || refusals < 100) && i < 5000000; i++) {
        char *larger = mremap(pages, 16 * mib, 48 * mib, MREMAP_MAYMOVE);
        if (larger == MAP_FAILED) {
            refusals++;
            continue;
        }
        if (++grown > 1)
            most_grown = 2;
        grown--;
        pages = mremap(larger, 48 * mib, 16 * mib, 0);
    }
    munmap(pages, 16 * mib);
    return unused;
}

static void race_remaps(void)
{
    pthread_t threads[2];
    mapper = nmt_category_get("mapper");
    nmt_budget_set_hard(mapper, 64 * mib + 65536);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, grow_and_shrink, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    const size_t peak_mib = stats_of(mapper).peak_committed_bytes / mib;
    printf("%zu MiB, %s, %s, %s\n", peak_mib, most_grown > 1 ? "both" : "one",
           refusals >= 100 ? "raced" : "took turns",
           nmt_charge(mapper, 64 * mib) != NMT_NO_TICKET ? "whole" : "leaked");
}

static atomic_int failures;
static atomic_bool is_done;

static void *fail_to_unmap(void *pages)
{
    while (!is_done)
        failures += munmap(pages, (size_t)1 << 60) != 0;
    return NULL;
}

static void race_failures(void)
{
    pthread_t thread;
    nmt_scope_swap(mapper = nmt_category_get("mapper"));
    char *pages = map(48 * mib, MAP_NORESERVE);
    nmt_scope_swap(NMT_ALL);
    nmt_budget_set_hard(mapper, 64 * mib);
    pthread_create(&thread, NULL, fail_to_unmap, pages);
    int granted = 0;
    while (failures < 50000)
        granted += nmt_charge(mapper, 48 * mib) != NMT_NO_TICKET;
    is_done = true;
    pthread_join(thread, NULL);
    munmap(pages, 48 * mib);
    printf("%d %d\n", granted, nmt_charge(mapper, 64 * mib) != NMT_NO_TICKET);
}

/* An allocator that is built on hooked calls. */
static void *from_pages(size_t bytes)
{
    return map(bytes, 0);
}

static void *behind_header(size_t count, size_t bytes_each)
{
    char *header = kept = calloc(1, 16 + count * bytes_each);
    return header + 16;
}

static void use_own_allocator(void)
{
    const nmt_stats before = stats_of(NMT_ALL);
    nmt_allocator_set(
        &(nmt_allocator_functions){from_pages, behind_header, posix_memalign, realloc, free});
    kept = nmt_malloc(NMT_ALL, mib);
    kept = nmt_calloc(NMT_ALL, 10, 10);
    kept = nmt_aligned_alloc(NMT_ALL, 64, 1);
    const nmt_stats after = stats_of(NMT_ALL);
    printf("%d %d\n", (int)(after.live_bytes - before.live_bytes),
           (int)(after.committed_bytes - before.committed_bytes));
}

int main(int count, char **arguments)
{
    const char *part = count > 1 ? arguments[1] : "";
    if (strcmp(part, "queries") == 0)
        run_queries();
    else if (strcmp(part, "slab") == 0)
        fill_slab();
    else if (strcmp(part, "remaps") == 0)
        race_remaps();
    else if (strcmp(part, "failures") == 0)
        race_failures();
    else if (strcmp(part, "allocator") == 0)
        use_own_allocator();
    else
        return 2;
}
