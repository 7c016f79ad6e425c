/* scale-host LOAD COUNT: builds up one kind of load in the category "load", prints the CPU time
 * that this took, and holds it until standard input ends. The script `scale` reads it from outside.
 */
#include <nmt/nmt.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP_FRAME(n) __asm__ volatile("" : : "i"(n) : "memory")

enum { BLOCK_BYTES = 24, PAGE_BYTES = 4096 };

static nmt_category load;
static void *_Atomic kept;

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Allocates at the end of a chain of calls that spells path in binary. */
static __attribute__((noinline)) void *allocate_along(uint64_t path, unsigned levels, size_t bytes)
{
    void *block;
    if (levels == 0) {
        block = malloc(bytes);
        KEEP_FRAME(0);
    } else if (path % 2 == 0) {
        KEEP_FRAME(1);
        block = allocate_along(path / 2, levels - 1, bytes);
        KEEP_FRAME(2);
    } else {
        KEEP_FRAME(3);
        block = allocate_along(path / 2, levels - 1, bytes);
        KEEP_FRAME(4);
    }
    return block;
}

static void keep_blocks(uint64_t count, unsigned levels)
{
    nmt_scope_push(load);
    for (uint64_t i = 0; i < count; i++)
        atomic_store_explicit(&kept, allocate_along(i, levels, BLOCK_BYTES), memory_order_relaxed);
    nmt_scope_pop();
}

static void make_blocks(uint64_t count)
{
    keep_blocks(count, 4);
}

/* Each stack differs from the last in its outermost call, so they share as little as can be. */
static void make_stacks(uint64_t count)
{
    keep_blocks(count, 24);
}

static pthread_barrier_t all_have_allocated;

static void *allocate_and_stay(void *unused)
{
    keep_blocks(16, 4);
    pthread_barrier_wait(&all_have_allocated);
    pause();
    return unused;
}

static void make_threads(uint64_t count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_barrier_init(&all_have_allocated, NULL, (unsigned)count + 1);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &attributes, allocate_and_stay, NULL) != 0)
            abort();
    pthread_barrier_wait(&all_have_allocated);
}

/* In a scattered order. The kernel would not map so many, so they are only recorded. */
static void make_regions(uint64_t count)
{
    const uint64_t prime = 1000000007, base = UINT64_C(1) << 44;
    for (uint64_t i = 0; i < count; i++)
        nmt_region_reserve(load, (void *)(base + i * prime % count * 2 * PAGE_BYTES), PAGE_BYTES);
}

static void *churn_briefly(void *seed)
{
    static void *_Atomic blocks[20000];
    unsigned state = (unsigned)(uintptr_t)seed;
    char name[16];
    snprintf(name, sizeof name, "worker-%u", state % 100000);
    pthread_setname_np(pthread_self(), name);
    nmt_scope_push(load);
    for (int i = 0; i < 2000; i++) {
        void *block = allocate_along((uint64_t)rand_r(&state), 12, (size_t)rand_r(&state) % 1000);
        free(atomic_exchange(&blocks[(size_t)rand_r(&state) % 20000], block));
    }
    for (int i = 0; i < 20; i++) {
        size_t bytes = (2 + (size_t)rand_r(&state) % 500) * PAGE_BYTES;
        void *pages = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        mprotect(pages, PAGE_BYTES, PROT_READ);
        munmap(pages, bytes);
    }
    nmt_scope_pop();
    return NULL;
}

/* Threads with ever new names come and go, free each other's blocks, and map and unmap. */
static void churn(uint64_t duration_seconds)
{
    uintptr_t seed = 0;
    double end = seconds(CLOCK_MONOTONIC) + (double)duration_seconds;
    for (; seconds(CLOCK_MONOTONIC) < end; usleep(50000)) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            pthread_create(&threads[i], NULL, churn_briefly, (void *)seed++);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
    }
}

/* As a parser whose input shapes its stacks. */
static void make_new_stacks(uint64_t duration_seconds)
{
    double end = seconds(CLOCK_MONOTONIC) + (double)duration_seconds;
    for (uint64_t path = 0; seconds(CLOCK_MONOTONIC) < end; usleep(10000))
        for (int i = 0; i < 2000; i++)
            free(allocate_along(path++ * 0x9e3779b97f4a7c15, 48, BLOCK_BYTES));
}

/* As a server with many stacks that forks for each request. Every third worker is killed. */
static void make_workers(uint64_t duration_seconds)
{
    for (uint64_t path = 0; path < 100000; path++)
        free(allocate_along(path, 24, BLOCK_BYTES));
    double end = seconds(CLOCK_MONOTONIC) + (double)duration_seconds;
    for (uint64_t request = 0; seconds(CLOCK_MONOTONIC) < end; request++, usleep(5000)) {
        if (fork() == 0) {
            keep_blocks(100, 8);
            if (request % 3 == 0)
                raise(SIGKILL);
            _exit(0);
        }
        wait(NULL);
    }
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*make)(uint64_t count);
    } loads[] = {{"blocks", make_blocks},   {"stacks", make_stacks},
                 {"threads", make_threads}, {"regions", make_regions},
                 {"churn", churn},          {"new-stacks", make_new_stacks},
                 {"forks", make_workers}};
    load = nmt_category_get("load");
    for (size_t i = 0; count == 3 && i < sizeof loads / sizeof *loads; i++) {
        if (strcmp(words[1], loads[i].name) != 0)
            continue;
        double start = seconds(CLOCK_PROCESS_CPUTIME_ID);
        loads[i].make(strtoull(words[2], NULL, 10));
        dprintf(STDOUT_FILENO, "%f\n", seconds(CLOCK_PROCESS_CPUTIME_ID) - start);
        getchar();
        return 0;
    }
    return 2;
}
