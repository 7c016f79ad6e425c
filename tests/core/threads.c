#include "support.h"
#include "thread/shard.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>

enum { THREADS = 8, LEVELS = 12, PATHS = 1 << LEVELS, SLOTS = 64, STEPS = 40000 };

static nmt_category category;
static _Atomic uint64_t slots[SLOTS]; /* a thread, a ticket and a size */
static _Atomic nmt_ticket tickets[PATHS];
static _Atomic unsigned charges[PATHS], foreign_frees;

static void discharge_slot(uint64_t slot)
{
    nmt_discharge((nmt_ticket)(slot >> 16), (uint16_t)slot);
}

static void swap_blocks(unsigned thread)
{
    uint64_t random = (uint64_t)thread << 32;
    for (int step = 0; step < STEPS; step++) {
        uint64_t path = random_below(&random, PATHS);
        tickets[path] = charge_along(path, LEVELS, category, path);
        charges[path]++;
        uint64_t mine = (uint64_t)thread << 48 | (uint64_t)tickets[path] << 16 | path;
        uint64_t other = atomic_exchange(&slots[random_below(&random, SLOTS)], mine);
        foreign_frees += other != 0 && other >> 48 != thread;
        discharge_slot(other);
    }
}

/* There are more sites than a shard can hold, so cells pass from thread to thread all the time. */
static void test_threads_that_share_sites_and_free_for_each_other(void **state)
{
    (void)state;
    category = nmt_category_get("swapped");
    run_threads(THREADS, swap_blocks);
    for (int i = 0; i < SLOTS; i++)
        discharge_slot(slots[i]);
    assert_int_not_equal(foreign_frees, 0);

    unsigned all_cells = 0;
    for (uint64_t path = 0; path < PATHS; path += 7) {
        unsigned cells;
        struct nmt_sum sum = sum_of_site(tickets[path], &cells);
        assert_int_equal(sum.allocated_blocks, charges[path]);
        assert_int_equal(sum.freed_blocks, charges[path]);
        assert_int_equal(sum.allocated_bytes, charges[path] * path);
        assert_int_equal(sum.freed_bytes, charges[path] * path);
        all_cells += cells;
    }
    assert_in_range(all_cells, PATHS / 7 * 2, PATHS / 7 * (THREADS - 1));
    assert_int_equal(stats_of(category).total_blocks, THREADS * STEPS);
    assert_int_equal(stats_of(category).live_blocks + stats_of(category).live_bytes, 0);
}

static pthread_key_t key;

static void charge_in_last_round(void *round)
{
    if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, (char *)round + 1);
    else
        nmt_charge(category, 1);
}

static void live_briefly(unsigned thread)
{
    if (thread % 2 == 0)
        nmt_charge(category, 1000);
    pthread_setspecific(key, (void *)1);
}

static void test_shards_are_reused_also_after_threads_that_never_say_goodbye(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* it forgets a thread in the last round of destructors */
#endif
    category = nmt_category_get("brief");
    assert_int_equal(pthread_key_create(&key, charge_in_last_round), 0);
    for (int round = 0; round < 250; round++)
        run_threads(4, live_briefly);
    assert_int_equal(stats_of(category).live_bytes, 500 * 1000 + 1000);
    assert_in_range(nmt_shard_count(), 1, 50);
}

#if HAS_POSIX
static _Atomic unsigned handled, interruptions;

static void charge_in_handler(int signal_number)
{
    (void)signal_number;
    interruptions += nmt_self.key == NMT_KEY_BUSY;
    handled++;
    nmt_charge(category, 7); /* NOLINT(bugprone-signal-handler,cert-sig30-c) */
}

static void test_signal_handlers_that_interrupt_nmt(void **state)
{
    (void)state;
#ifdef __SANITIZE_THREAD__
    skip(); /* it holds signals back */
#endif
    category = nmt_category_get("signals");
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = charge_in_handler}, NULL);
    uint64_t pairs = 0;
    for (unsigned armed = 0; interruptions < 200; pairs++) {
        if (armed == handled) {
            armed++;
            setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50}, NULL);
        }
        nmt_discharge(charge_along(pairs, 3, category, 100), 100);
    }
    signal(SIGALRM, SIG_IGN);
    assert_int_equal(stats_of(category).total_blocks, pairs + handled);
    assert_int_equal(stats_of(category).live_bytes, 7 * handled);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_that_share_sites_and_free_for_each_other),
        cmocka_unit_test(test_shards_are_reused_also_after_threads_that_never_say_goodbye),
        posix_unit_test(test_signal_handlers_that_interrupt_nmt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
