/* Holds memory in each of the ways that its arguments name, prints its PID, and waits. */
#include "program.h"

#include <nmt/nmt.h>

#include <dlfcn.h>
#include <sys/prctl.h>

enum { GUARD_INSTALL = 102 }; /* MADV_GUARD_INSTALL */

static char table[128 * MIB];
static pthread_barrier_t turns;

static void untouched_block(void)
{
    checked(malloc(200 * MIB));
}

static void raw_mapping(void)
{
    touch(map_unseen(150 * MIB, 0), 150 * MIB);
}

static void reported_mapping(void)
{
    __typeof__(nmt_category_get) *get = checked(dlsym(RTLD_DEFAULT, "nmt_category_get"));
    __typeof__(nmt_region_reserve_and_commit) *commit =
        checked(dlsym(RTLD_DEFAULT, "nmt_region_reserve_and_commit"));
    void *start = touch(map_unseen(150 * MIB, 0), 150 * MIB);
    if (commit(get("reported"), start, 150 * MIB) != NMT_OK)
        abort();
}

/* With the flags of nmt's own memory, and the alignment and flags of a glibc arena. */
static void lookalikes(void)
{
    char *start = map_unseen(192 * MIB, MAP_NORESERVE), *end = start + 192 * MIB;
    char *aligned = start + (-(uintptr_t)start & (64 * MIB - 1));
    munmap(start, (size_t)(aligned - start));
    madvise(aligned + 64 * MIB, (size_t)(end - aligned) - 64 * MIB, MADV_NOHUGEPAGE);
    touch(aligned + 44 * MIB, 40 * MIB);
}

/* As an allocator does that takes the brk heap by raw system calls. */
static void raw_break(void)
{
    const long start = raw_call(SYS_brk, 0, 0, 0, 0);
    raw_call(SYS_brk, start + (long)(100 * MIB), 0, 0, 0);
    touch((void *)start, 100 * MIB);
}

static void own_break(void)
{
    touch(sbrk(100 * MIB), 100 * MIB);
}

/* glibc maps twice their size. */
static void aligned_blocks(void)
{
    for (int i = 0; i < 100; i++)
        touch(aligned_alloc(2 * MIB, 2 * MIB), MIB);
}

/* The kernel splits it into three mappings. */
static void static_data(void)
{
    touch(table, sizeof table);
    madvise((void *)((uintptr_t)(table + 32 * MIB) & -MIB), 32 * MIB, MADV_DONTDUMP);
}

static void segment(void)
{
    touch(attach_segment(48 * MIB), 48 * MIB);
}

static void mapping(void)
{
    touch(map(150 * MIB), 150 * MIB);
}

static void above_a_guard(void)
{
    char *start = touch(map_unseen(40 * MIB, 0), 40 * MIB);
    checked(mmap(start, 64 << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0));
}

/* As glibc makes one where the kernel has guard markers. Its PID is 0 where it has none. */
static void marked_stack(void)
{
    char *stack = map_unseen(8 * MIB, MAP_STACK);
    madvise(stack, 8 * MIB, MADV_DONTDUMP); /* keeps it apart from its neighbours */
    if (madvise(stack, 64 << 10, GUARD_INSTALL) != 0)
        exit(puts("0") < 0);
    touch(stack + 2 * MIB, 6 * MIB);
}

/* The last block stays, so that the heap cannot shrink. */
static void burst_of(size_t count, size_t bytes)
{
    void *doomed = NULL;
    for (size_t i = 0; i < count; i++) {
        void **block = touch(malloc(bytes), bytes);
        *block = doomed;
        doomed = block;
    }
    doomed = *(void **)doomed;
    for (void *next; doomed != NULL; doomed = next) {
        next = *(void **)doomed;
        free(doomed);
    }
}

static void tiny_blocks(void)
{
    burst_of(4 << 20, sizeof(void *));
}

static void *burst_and_stay(void *unused)
{
    burst_of(20000, 1000);
    pthread_barrier_wait(&turns);
    pause();
    return unused;
}

/* Each arena keeps a peak of its own. */
static void arenas(void)
{
    pthread_barrier_init(&turns, NULL, 2);
    for (int i = 0; i < 7; i++) {
        pthread_create(&(pthread_t){0}, NULL, burst_and_stay, NULL);
        pthread_barrier_wait(&turns);
    }
}

/* The child goes on, and the parent waits. */
static void child(void)
{
    if (fork() != 0) {
        wait_for_end_of_input();
        exit(EXIT_SUCCESS);
    }
    free(checked(malloc(1)));
}

int main(int count, char **arguments)
{
#define WAY(function)                                                                              \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*hold)(void);
    } ways[] = {WAY(untouched_block), WAY(raw_mapping), WAY(lookalikes),    WAY(raw_break),
                WAY(static_data),     WAY(segment),     WAY(mapping),       WAY(marked_stack),
                WAY(tiny_blocks),     WAY(arenas),      WAY(child),         WAY(reported_mapping),
                WAY(above_a_guard),   WAY(own_break),   WAY(aligned_blocks)};
    setbuf(stdout, NULL); /* nothing is allocated after the last way */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (int i = 1; i < count; i++) {
        size_t way = 0;
        while (strcmp(ways[way].name, arguments[i]) != 0)
            if (++way == sizeof ways / sizeof *ways)
                abort();
        ways[way].hold();
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); /* nmt is not our ancestor */
    printf("%d\n", getpid());
    wait_for_end_of_input();
}
