/* Real threads, signals and forks against the tree. */
#include "support.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

enum { MOST_HERDS = 64, READERS = 3 };

static struct herd herds[MOST_HERDS];
static size_t herd_count;
static pthread_t threads[MOST_HERDS + READERS];
static size_t thread_count;
static atomic_bool should_stop;
static atomic_ulong faults, changes, overlapped_walks;

static void start(void *(*routine)(void *), void *argument)
{
    assert_int_equal(pthread_create(&threads[thread_count++], NULL, routine, argument), 0);
}

static void *keep_changing(void *herd)
{
    while (!should_stop) {
        faults += !herd_change(herd);
        atomic_fetch_add_explicit(&changes, 1, memory_order_relaxed);
    }
    return NULL;
}

/* Sets *committed_bytes to what the regions add up to. */
static bool walk_is_valid(uint64_t *committed_bytes)
{
    static __thread nmt_region regions[MOST_HERDS * HERD_PAGES];
    size_t count;
    nmt_space_list(NMT_PROCESS_SPACE, 0, regions, sizeof regions / sizeof *regions, &count);
    *committed_bytes = 0;
    for (size_t i = 0; i < count; i++)
        *committed_bytes += regions[i].committed_by != NMT_NO_TICKET ? regions[i].bytes : 0;
    return are_whole_herds(regions, count, herd_count);
}

static int compare_totals_with_tree(void)
{
    uint64_t committed_bytes;
    if (!walk_is_valid(&committed_bytes))
        return 1;
    nmt_stats stats = stats_of(NMT_ALL);
    return stats.reserved_bytes != herd_count * HERD_BYTES ||
           stats.committed_bytes != committed_bytes;
}

static void *keep_walking(void *unused)
{
    while (!should_stop) {
        uint64_t before = atomic_load_explicit(&changes, memory_order_relaxed);
        faults += !walk_is_valid(&(uint64_t){0});
        overlapped_walks += atomic_load_explicit(&changes, memory_order_relaxed) != before;
    }
    return unused;
}

static void start_writers(size_t writer_count, size_t idle_herd_count)
{
    should_stop = false;
    changes = 0;
    for (herd_count = 0; herd_count < writer_count + idle_herd_count; herd_count++)
        herds[herd_count] = herd_new(herd_count);
    for (size_t i = 0; i < writer_count; i++)
        start(keep_changing, &herds[i]);
}

static void stop_and_check(void)
{
    should_stop = true;
    while (thread_count > 0)
        pthread_join(threads[--thread_count], NULL);
    assert_int_equal(faults, 0);
    assert_int_equal(compare_totals_with_tree(), 0);
    assert_int_equal(overhead().garbage_bytes, 0);
}

/* On a busy machine any thread may be as good as stopped for a while, so no figure is sure. But the
 * nodes must stop growing: in some round, by less than a tenth of what the round retires. */
static void test_64_writers_and_readers(void **state)
{
    (void)state;
    enum { ROUND_CHANGES = 100000, BYTES_RETIRED_BY_A_CHANGE = 3 * 256, MOST_ROUNDS = 20 };
    start_writers(MOST_HERDS, 0);
    for (size_t i = 0; i < READERS; i++)
        start(keep_walking, NULL);
    bool is_flat = false;
    for (unsigned round = 0; round < MOST_ROUNDS && !is_flat; round++) {
        uint64_t bytes_before = overhead().node_bytes, goal = changes + ROUND_CHANGES;
        while (changes < goal || overlapped_walks < 10)
            usleep(1000);
        is_flat =
            overhead().node_bytes - bytes_before < ROUND_CHANGES * BYTES_RETIRED_BY_A_CHANGE / 10;
    }
    stop_and_check();
    print_message("%lu changes needed %u KiB of nodes\n", changes,
                  (unsigned)(overhead().node_bytes >> 10));
    assert_true(is_flat);
}

static void test_small_changes_do_not_starve_a_large_one(void **state)
{
    (void)state;
    enum { REGIONS = 20000 };
    const uint64_t first_page = MOST_HERDS * FIELD_PAGES;
    for (uint64_t i = 0; i < REGIONS; i++)
        nmt_region_reserve(NMT_ALL, AT(first_page + 2 * i), PAGE);
    start_writers(4, 0);
    nmt_category categories[] = {nmt_category_get("one"), nmt_category_get("other")};
    for (unsigned round = 0, contested = 0; contested < 10; round++) {
        uint64_t before = changes;
        nmt_region_retag(categories[round % 2], AT(first_page), 2 * PAGE * REGIONS);
        assert_int_equal(stats_of(categories[round % 2]).reserved_bytes, REGIONS * PAGE);
        contested += changes != before;
    }
    nmt_region_release(AT(first_page), 2 * PAGE * REGIONS);
    stop_and_check();
}

#if HAS_POSIX
static sem_t has_stopped;
static atomic_bool may_resume;

static void stop_here(int signal)
{
    (void)signal;
    faults += !herd_change(&herds[2]); /* a handler may change regions too */
    sem_post(&has_stopped);
    while (!may_resume)
        usleep(100);
    sem_post(&has_stopped);
}

static void test_a_stopped_writer_holds_only_garbage(void **state)
{
    (void)state;
    sem_init(&has_stopped, false, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stop_here}, NULL);
    start_writers(1, 2);
    for (unsigned stops_in_mid_change = 0; stops_in_mid_change < 5;) {
        for (uint64_t before = changes; changes < before + 10;)
            usleep(100);
        may_resume = false;
        pthread_kill(threads[0], SIGUSR1);
        sem_wait(&has_stopped);
        for (unsigned i = 0; i < 1000; i++)
            assert_true(herd_change(&herds[1]));
        stops_in_mid_change += overhead().garbage_bytes >= 500 * 256;
        may_resume = true;
        sem_wait(&has_stopped);
    }
    stop_and_check();
}

static int carry_on_alone(void)
{
    for (unsigned i = 0; i < 1000; i++)
        herd_change(&herds[herd_count - 1]);
    return overhead().garbage_bytes != 0 ? 2 : compare_totals_with_tree();
}

static void test_a_child_inherits_whole_books(void **state)
{
    (void)state;
    start_writers(3, 1);
    for (unsigned forks_amid_changes = 0; forks_amid_changes < 50;) {
        uint64_t before = changes;
        assert_in_child(carry_on_alone);
        forks_amid_changes += changes != before;
    }
    stop_and_check();
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        posix_unit_test_setup(test_a_child_inherits_whole_books, release_everything),
        posix_unit_test_setup(test_a_stopped_writer_holds_only_garbage, release_everything),
        cmocka_unit_test_setup(test_64_writers_and_readers, release_everything),
        cmocka_unit_test_setup(test_small_changes_do_not_starve_a_large_one, release_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
