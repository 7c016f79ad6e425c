/* The bound on a shared peak that docs/guarantees.md states, for heaps small and large. The threads
 * take turns, so that the true peak is known. */
#include "work.h"

#include <pthread.h>

enum { THREADS = 16, TURNS = 3000, LEAST_BATCH_BYTES = 64 << 10 };

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all;
static int64_t block_bytes, live, peak, worst_error;

static void check_peak(void)
{
    int64_t shown = (int64_t)stats_of(NMT_ALL).peak_bytes;
    int64_t error = NMT_MAX(shown - peak, peak - shown);
    REQUIRE(shown >= live && error <= NMT_MAX((int64_t)THREADS * LEAST_BATCH_BYTES, shown / 256));
    worst_error = NMT_MAX(worst_error, error);
}

static void rise_and_fall(unsigned thread)
{
    uint64_t state = thread;
    nmt_ticket ticket = nmt_charge(NMT_ALL, 0);
    for (int i = 0; i < TURNS; i++) {
        if (i % 100 == 0)
            pthread_barrier_wait(&all);
        pthread_mutex_lock(&turn);
        if (live > 0 && random_below(&state, 10) < (i / 500 % 2 == 0 ? 2 : 7)) {
            nmt_discharge(ticket, (size_t)block_bytes);
            live -= block_bytes;
        } else {
            nmt_charge(NMT_ALL, (size_t)block_bytes);
            live += block_bytes;
        }
        peak = NMT_MAX(peak, live);
        check_peak();
        pthread_mutex_unlock(&turn);
    }
    pthread_barrier_wait(&all);
}

static void share_a_peak(void)
{
    pthread_barrier_init(&all, NULL, THREADS);
    run_threads(THREADS, rise_and_fall);
    REQUIRE(worst_error > 0);
}

static void test_a_pool_of_threads_is_within_the_bound(void **state)
{
    (void)state;
    for (block_bytes = 1000; block_bytes <= 1000000; block_bytes *= 10)
        run_trial(share_a_peak);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_pool_of_threads_is_within_the_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
