/* Holds known amounts of each kind of memory, and a fragmented heap with untouched blocks. Prints
 * its PID, then the resident bytes of its live blocks and what the heap has added to the kernel's
 * figure, and waits. */
#include "program.h"

#include <fcntl.h>
#include <sys/prctl.h>

enum {
    BLOCKS = 1 << 18,
    THREADS = 4,
};

static struct block {
    char *start;
    size_t bytes;
} blocks[BLOCKS];
static size_t block_count;
static char table[40 * MIB];
static pthread_barrier_t all_touched;

static long anonymous_bytes(void)
{
    char text[4096] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    if (read(fd, text, sizeof text - 1) <= 0)
        abort();
    close(fd);
    return strtol(strstr(text, "Anonymous:") + strlen("Anonymous:"), NULL, 10) * 1024;
}

static long resident_bytes(struct block block)
{
    const uintptr_t page_bytes = (uintptr_t)getpagesize(),
                    end = (uintptr_t)block.start + block.bytes;
    long bytes = 0;
    for (uintptr_t at = (uintptr_t)block.start, next; at < end; at = next) {
        const uintptr_t page = at & -page_bytes;
        unsigned char state;
        next = page + page_bytes < end ? page + page_bytes : end;
        if (mincore((void *)page, page_bytes, &state) != 0)
            abort();
        bytes += state & 1 ? (long)(next - at) : 0;
    }
    return bytes;
}

static inline __attribute__((always_inline)) void keep(size_t bytes, size_t touched_bytes)
{
    blocks[block_count++] = (struct block){touch(malloc(bytes), touched_bytes), bytes};
}

static NOINLINE void keep_survivor(void)
{
    keep(200, 200);
}

/* One block of each page's worth survives, which pins 48 MiB. */
static NOINLINE void *burst(void *unused)
{
    const size_t between = (size_t)getpagesize() / 200;
    void *doomed = NULL;
    for (size_t page = 0; page < 48 * MIB / (size_t)getpagesize(); page++) {
        keep_survivor();
        for (size_t i = 0; i < between; i++) {
            void **block = touch(malloc(200), 200);
            *block = doomed;
            doomed = block;
        }
    }
    for (void *next; doomed != NULL; doomed = next) {
        next = *(void **)doomed;
        free(doomed);
    }
    return unused;
}

static NOINLINE void keep_dense_blocks(void)
{
    for (size_t i = 0; i < 100000; i++) {
        const size_t bytes = i % 4 == 0 ? i / 4 % 17 : 17 + i % 600;
        keep(bytes, bytes);
    }
}

static NOINLINE void keep_untouched_blocks(void)
{
    for (size_t i = 0; i < 1000; i++)
        keep(100000, i % 10 == 0 ? 100000 : 0);
    keep(200 * MIB, 0);
    keep(40 * MIB, 10 * MIB);
}

static NOINLINE void leave_holes(void)
{
    static void *doomed[400];
    for (size_t i = 0; i < sizeof doomed / sizeof *doomed; i++) {
        doomed[i] = touch(malloc(100000), 100000);
        keep(20000, 20000);
    }
    for (size_t i = 0; i < sizeof doomed / sizeof *doomed; i++)
        free(doomed[i]);
}

/* Reading gives it the zero page, which mincore() counts and the kernel's figure does not. */
static NOINLINE void read_untouched_block(void)
{
    const volatile char *block = checked(malloc(64 * MIB));
    for (size_t i = 0; i < 64 * MIB; i += 4096)
        (void)block[i];
}

static void *use_stack(void *unused)
{
    char frame[6 * MIB];
    touch(frame, sizeof frame);
    pthread_barrier_wait(&all_touched);
    pause();
    return unused;
}

static void start_threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&all_touched, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&(pthread_t){0}, &attributes, use_stack, NULL);
    pthread_barrier_wait(&all_touched);
}

/* So that two runs are alike. An allocator may have been given some before main(). */
static void restart_without_huge_pages(char **argv)
{
    if (prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) == 0 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0)
        execv(argv[0], argv);
}

int main(int argc, char **argv)
{
    (void)argc;
    restart_without_huge_pages(argv);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); /* nmt is not our ancestor */
    touch(blocks, sizeof blocks);
    touch(table, sizeof table);
    touch(map(64 * MIB), 32 * MIB);
    touch(attach_segment(24 * MIB), 24 * MIB);
    touch(map_unseen(30 * MIB, 0), 20 * MIB);
    start_threads();

    const long before = anonymous_bytes();
    keep_dense_blocks();
    keep_untouched_blocks();
    read_untouched_block();
    run_thread(burst);
    leave_holes();
    const long heap = anonymous_bytes() - before;

    long live = 0;
    for (size_t i = 0; i < block_count; i++)
        live += resident_bytes(blocks[i]);
    printf("%d\n%ld %ld\n", getpid(), live, heap);
    wait_for_end_of_input();
}
