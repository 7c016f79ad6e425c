/* A program that links libnmt and switches on the tracking of its whole process, while other
 * threads allocate. It checks its own totals. */
#include "../cases/case.h"

#include <nmt/nmt.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

static _Atomic unsigned long turns;
static atomic_bool is_done;

static nmt_stats stats_of(nmt_category category)
{
    nmt_stats stats;
    CHECK(nmt_category_stats(category, &stats) == NMT_OK);
    return stats;
}

/* One module allocates and another frees. */
static SITE void *site_churn(void *unused)
{
    for (; !is_done; turns++) {
        char *volatile copy = strdup("text");
        free(copy);
    }
    return unused;
}

static SITE void site_tracked(void)
{
    leak(1000);
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
}

static void switch_on_beside_a_busy_thread(void)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, site_churn, NULL) == 0);
    while (turns == 0)
        usleep(100);
    CHECK(nmt_track_process(true) == NMT_OK);
    for (unsigned long seen = turns; turns < seen + 100;)
        usleep(100);
    is_done = true;
    CHECK(pthread_join(thread, NULL) == 0);
}

int main(int argc, char **argv)
{
    nmt_category own = nmt_category_get("own");
    KEEP(nmt_malloc(own, 7));
    void *older = malloc(50);
    KEEP(older);
    switch_on_beside_a_busy_thread();
    CHECK(nmt_track_process(true) == NMT_OK);

    nmt_stats before = stats_of(NMT_ALL);
    free(older);
    site_tracked();
    KEEP(nmt_malloc(own, 20));
    nmt_stats after = stats_of(NMT_ALL);
    bool is_preloaded = getenv("LD_PRELOAD") != NULL;
    CHECK(after.live_bytes - before.live_bytes == (is_preloaded ? 970 : 1020));
    CHECK(after.reserved_bytes - before.reserved_bytes == PAGE);
    CHECK(stats_of(own).live_bytes == 27);

    void *plugin = dlopen(argv[argc - 1], RTLD_LAZY);
    ((void (*)(void))dlsym(plugin, "site_plugin"))();

    CHECK(nmt_track_process(false) == (is_preloaded ? NMT_ENOTSUP : NMT_OK));
    before = stats_of(NMT_ALL);
    leak(5);
    CHECK(stats_of(NMT_ALL).live_bytes - before.live_bytes == (is_preloaded ? 5 : 0));
    printf("%d\n", getpid());
}
