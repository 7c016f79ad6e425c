/* The shape hot_site of pairs.cc, for any system: each of 4,096 live blocks is replaced in turn.
 * Prints the nanoseconds of each case, as the median of short batches that take turns. */
#include <nmt/nmt.h>

#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#include <windows.h>

static double now_ns(void)
{
    LARGE_INTEGER ticks, per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&per_second);
    return (double)ticks.QuadPart * 1e9 / (double)per_second.QuadPart;
}
#define SYSTEM_BACKTRACE(frames, count) RtlCaptureStackBackTrace(0, count, frames, NULL)
#else
#include <execinfo.h>
#include <time.h>

static double now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}
#define SYSTEM_BACKTRACE(frames, count) backtrace(frames, count)
#endif

enum { BLOCKS = 4096, BLOCK_BYTES = 64, BATCHES = 101, FRAMES = 16, MOST_FRAMES = 128 };

static nmt_category category;

static void plain_pairs(void **blocks)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        free(blocks[i]);
        blocks[i] = malloc(BLOCK_BYTES);
    }
}

static void tracked_pairs(void **blocks)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        nmt_free(blocks[i]);
        blocks[i] = nmt_malloc(category, BLOCK_BYTES);
    }
}

enum { BACKTRACES = 64 };

static void backtraces(void **frames)
{
    for (size_t i = 0; i < BACKTRACES; i++)
        SYSTEM_BACKTRACE(frames, MOST_FRAMES);
}

static struct bench_case {
    const char *name;
    void (*batch)(void **);
    unsigned operations;
    nmt_level level;
    void *slots[BLOCKS];
    double ns[BATCHES];
} cases[] = {
    {"malloc", plain_pairs, BLOCKS, .level = NMT_LEVEL_SUMMARY},
    {"summary", tracked_pairs, BLOCKS, .level = NMT_LEVEL_SUMMARY},
    {"detail", tracked_pairs, BLOCKS, .level = NMT_LEVEL_DETAIL},
    {"backtrace", backtraces, BACKTRACES, .level = NMT_LEVEL_SUMMARY},
};
#define EACH_CASE(each)                                                                            \
    for (struct bench_case *each = cases; each < cases + sizeof cases / sizeof *cases; each++)

/* Times a batch, after one that warms it up, below this many frames. */
static __attribute__((noinline)) double time_below(unsigned frames, struct bench_case *timed)
{
    volatile double ns = 0; /* so that the call stays one */
    if (frames > 1) {
        ns = time_below(frames - 1, timed);
    } else {
        for (volatile int lap = 0; lap < 2; lap++) {
            const double start = now_ns();
            timed->batch(timed->slots);
            ns = (now_ns() - start) / timed->operations;
        }
    }
    return ns;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    category = nmt_category_get("bench");
    for (size_t batch = 0; batch < BATCHES; batch++) {
        EACH_CASE(timed)
        {
            if (nmt_level_set(timed->level) != NMT_OK)
                return EXIT_FAILURE;
            timed->ns[batch] = time_below(FRAMES, timed);
        }
    }
    /* A tracker that counted nothing would be timed as if it had. */
    nmt_stats stats;
    if (nmt_category_stats(category, &stats) != NMT_OK || stats.live_blocks != 2 * (size_t)BLOCKS)
        return EXIT_FAILURE;
    EACH_CASE(timed)
    {
        qsort(timed->ns, BATCHES, sizeof *timed->ns, compare);
        printf("%s %.3f\n", timed->name, timed->ns[BATCHES / 2]);
    }
    return EXIT_SUCCESS;
}
