/* Holds known amounts of each kind of memory, prints its PID, and waits. For each byte of input it
 * leaks another 8 MiB. The argument "large" adds blocks that glibc maps on their own. */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MIB      ((size_t)1 << 20)
#define NOINLINE __attribute__((noinline))

enum {
    THREADS = 4,
    BLOCK_BYTES = 16 << 10,
};

static pthread_barrier_t all_touched;
static char table[8 * MIB];

static void *touch(void *memory, size_t bytes)
{
    if (memory == NULL || memory == MAP_FAILED)
        abort();
    memset(memory, 1, bytes);
    __asm__ volatile("" : : "r"(memory) : "memory");
    return memory;
}

/* 4 MiB stay live, in blocks that pin 60 MiB of holes between them. */
static NOINLINE void fragment_heap(void)
{
    static void *blocks[64 * MIB / BLOCK_BYTES];
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        blocks[i] = touch(malloc(BLOCK_BYTES), BLOCK_BYTES);
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++) {
        if (i % 16 != 15)
            free(blocks[i]);
    }
}

static NOINLINE void reserve_pool(void)
{
    void *pool = mmap(NULL, 1024 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pool, 64 * MIB, PROT_READ | PROT_WRITE);
    touch(pool, 32 * MIB);
}

static NOINLINE void map_file(const char *path)
{
    FILE *file = fopen(path, "w+");
    if (file == NULL || ftruncate(fileno(file), 16 * MIB) != 0)
        abort();
    touch(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0), 16 * MIB);
    fclose(file);
}

static void *use_stack(void *unused)
{
    char frame[4 * MIB];
    touch(frame, sizeof frame);
    pthread_barrier_wait(&all_touched);
    pause();
    return unused;
}

static NOINLINE void start_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&all_touched, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, &attributes, use_stack, NULL);
    pthread_barrier_wait(&all_touched);
}

/* The kernel merges these neighbours into one mapping. */
static NOINLINE void add_large_blocks(void)
{
    touch(malloc(100 * MIB), 10 * MIB);
    touch(mmap(NULL, 8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8 * MIB);
    touch(malloc(10 * MIB), 10 * MIB);
    touch(table, sizeof table);
}

static NOINLINE void *leak_on_request(void)
{
    return touch(malloc(8 * MIB), 8 * MIB);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* so that only what it touches is resident */
    fragment_heap();
    reserve_pool();
    map_file("mapped.dat");
    start_threads();
    if (argc > 1 && strcmp(argv[1], "large") == 0) {
        mallopt(M_MMAP_THRESHOLD, MIB);
        add_large_blocks();
    }
    do
        printf("%d\n", getpid());
    while (fflush(stdout) == 0 && getchar() != EOF && leak_on_request() != NULL);
    return EXIT_SUCCESS;
}
