/* One loop for each fast path, for callgrind to count: `fast-paths CASE OPERATIONS`.
 * The count starts at warmed_up(). Blocks are of 64 bytes. */
#include <err.h>
#include <nmt/nmt.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 64, ENDED_THREADS = 256 };

static long warm_up = 20000;
static nmt_category categories[2]; /* used in turn */
static void *volatile block;

static void nothing(nmt_category category)
{
    __asm__ volatile("" ::"r"(category));
}

static void malloc_pair(nmt_category category)
{
    nothing(category);
    block = malloc(BYTES);
    free(block);
}

static void realloc_once(nmt_category category)
{
    static size_t bytes = BYTES;

    nothing(category);
    bytes ^= 4;
    block = realloc(block, bytes);
}

static void nmt_malloc_pair(nmt_category category)
{
    block = nmt_malloc(category, BYTES);
    nmt_free(block);
}

static void ticket_pair(nmt_category category)
{
    nmt_discharge(nmt_charge(category, BYTES), BYTES);
}

static void pool_pair(nmt_category category)
{
    block = malloc(BYTES);
    if (nmt_pool_record(category, block, BYTES) != NMT_OK)
        abort();
    nmt_pool_forget(category, block);
    free(block);
}

static char *slab;

static void make_slab(void)
{
    slab = nmt_malloc(NMT_ALL, 1 << 20);
}

static void slab_pair(nmt_category category)
{
    static size_t offset;

    offset = (offset + (size_t)67 * BYTES) % (1 << 20);
    if (nmt_pool_record(category, slab + offset, BYTES) != NMT_OK)
        abort();
    nmt_pool_forget(category, slab + offset);
}

static void read_stats(nmt_category category)
{
    nmt_stats stats;

    nmt_category_stats(category, &stats);
}

/* The site then counts in a cell, as it does for any thread but the first. */
static void fill_narrow_tally(void)
{
    warm_up = 300000;
}

static void limit(const char *path)
{
    if (nmt_budget_set_hard(nmt_category_get(path), UINT64_C(1) << 40) != NMT_OK)
        abort();
}

static void budget_elsewhere(void)
{
    limit("z");
}

static void three_budgets(void)
{
    limit("a");
    limit("a/b");
    limit("a/b/c");
}

static void in_a_query(void)
{
    categories[0] = categories[1] = nmt_category_open(categories[0], "query");
    if (nmt_budget_set_hard(categories[0], UINT64_C(1) << 40) != NMT_OK)
        abort();
}

static void *use_category(void *all_started)
{
    nmt_malloc_pair(categories[0]);
    pthread_barrier_wait(all_started);
    return NULL;
}

static void end_threads(void)
{
    pthread_t threads[ENDED_THREADS];
    pthread_barrier_t all_started;

    pthread_barrier_init(&all_started, NULL, ENDED_THREADS);
    for (size_t i = 0; i < ENDED_THREADS; i++)
        if (pthread_create(&threads[i], NULL, use_category, &all_started) != 0)
            errx(1, "cannot start a thread");
    for (size_t i = 0; i < ENDED_THREADS; i++)
        pthread_join(threads[i], NULL);
}

static const struct fast_path {
    const char *name;
    void (*operation)(nmt_category);
    const char *paths[2];
    void (*prepare)(void);
} fast_paths[] = {
    {"nothing", nothing, {"a", "a"}, NULL},
    {"malloc", malloc_pair, {"a", "a"}, NULL},
    {"busy_site", malloc_pair, {"a", "a"}, fill_narrow_tally},
    {"realloc", realloc_once, {"a", "a"}, NULL},
    {"nmt_malloc", nmt_malloc_pair, {"a", "a"}, NULL},
    {"four_deep", nmt_malloc_pair, {"a/b/c/d", "a/b/c/d"}, NULL},
    {"budget_elsewhere", nmt_malloc_pair, {"a", "a"}, budget_elsewhere},
    {"three_budgets", nmt_malloc_pair, {"a/b/c/d", "a/b/c/d"}, three_budgets},
    {"alternating", nmt_malloc_pair, {"a/b/c/d", "a/b/c/e"}, NULL},
    {"query", nmt_malloc_pair, {"a", "a"}, in_a_query},
    {"ticket", ticket_pair, {"a", "a"}, NULL},
    {"pool", pool_pair, {"a", "a"}, NULL},
    {"pool_in_slab", slab_pair, {"a", "a"}, make_slab},
    {"category_stats", read_stats, {"a", "a"}, end_threads},
};

__attribute__((noinline)) void warmed_up(void);
void warmed_up(void)
{
    __asm__ volatile("");
}

static void run(const struct fast_path *path, long operations)
{
    categories[0] = nmt_category_get(path->paths[0]);
    categories[1] = nmt_category_get(path->paths[1]);
    if (path->prepare != NULL)
        path->prepare();
    /* One loop, so that the warm-up has the same stack. */
    for (long i = -warm_up; i < operations; i++) {
        if (i == 0)
            warmed_up();
        path->operation(categories[i & 1]);
    }
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 3 && i < sizeof fast_paths / sizeof *fast_paths; i++) {
        if (strcmp(argv[1], fast_paths[i].name) == 0) {
            run(&fast_paths[i], strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    errx(2, "usage: fast-paths CASE OPERATIONS");
}
