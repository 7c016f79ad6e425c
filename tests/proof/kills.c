/* SIGKILL at random moments: the ledger holds all that had finished, and nothing not yet begun. */
#include "work.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { KILLS = 1000, DETAIL_ONE_IN = 25, THREADS = 3, SLOTS = 64, BYTES = 24, REGION_BYTES = 4096 };

enum operation { CHARGE, DISCHARGE, RESERVE, RELEASE, OPERATIONS };

static struct progress {
    _Atomic int64_t begun[OPERATIONS], finished[OPERATIONS];
} * progress;

static uint64_t kill_number;
static int ready[2];
static _Atomic nmt_ticket slots[SLOTS];

#define COUNTED(operation, call)                                                                   \
    (atomic_fetch_add(&progress->begun[operation], 1), call,                                       \
     atomic_fetch_add(&progress->finished[operation], 1))

_Noreturn static void *churn(void *argument)
{
    uint64_t thread = (uintptr_t)argument, state = kill_number * THREADS + thread;
    nmt_category category = nmt_category_get(thread % 2 == 0 ? "even/cache" : "odd");
    const void *region = (void *)((thread + 1) << 32);
    for (uint64_t round = 0;; round++) {
        nmt_ticket ticket;
        uint64_t path = random_below(&state, 1 << 12);
        COUNTED(CHARGE, ticket = charge_along(path, 12, category, BYTES));
        ticket = atomic_exchange(&slots[random_below(&state, SLOTS)], ticket);
        if (ticket != NMT_NO_TICKET)
            COUNTED(DISCHARGE, nmt_discharge(ticket, BYTES));
        if (round % 8 == 0)
            COUNTED(RESERVE, nmt_region_reserve(category, region, REGION_BYTES));
        if (round % 8 == 4)
            COUNTED(RELEASE, nmt_region_release(region, REGION_BYTES));
    }
}

static void be_busy(void)
{
    REQUIRE(nmt_publish() == NMT_OK && write(ready[1], "", 1) == 1);
    pthread_t thread;
    for (uintptr_t i = 1; i < THREADS; i++)
        REQUIRE(pthread_create(&thread, NULL, churn, (void *)i) == 0);
    churn(NULL);
}

static void expect_between(int64_t value, int64_t unit, enum operation up, enum operation down)
{
    int64_t least = (progress->finished[up] - progress->begun[down]) * unit;
    int64_t most = (progress->begun[up] - progress->finished[down]) * unit;
    assert_in_range(value, NMT_MAX(least, 0), most);
}

static void check_ledger(pid_t trial, nmt_level level)
{
    struct ledger ledger = read_ledger(trial, level);
    assert_true(ledger.is_there);
    assert_in_range(ledger.totals.total_blocks, progress->finished[CHARGE],
                    progress->begun[CHARGE]);
    expect_between(ledger.totals.live_blocks, 1, CHARGE, DISCHARGE);
    expect_between(ledger.totals.live_bytes, BYTES, CHARGE, DISCHARGE);
    expect_between(ledger.totals.reserved_bytes, REGION_BYTES, RESERVE, RELEASE);
    if (level == NMT_LEVEL_DETAIL) {
        if ((ledger.flags & NMT_LEDGER_SAMPLED) == 0)
            expect_between(ledger.bytes_with_stacks, BYTES, CHARGE, DISCHARGE);
        expect_between((int64_t)ledger.region_count, 1, RESERVE, RELEASE);
    }
}

static void test_a_killed_process_is_off_by_the_operations_in_flight(void **state)
{
    (void)state;
    progress = shared_memory(sizeof *progress);
    assert_int_equal(pipe(ready), 0);
    uint64_t random = 0;
    unsigned caught[OPERATIONS] = {0};
    for (kill_number = 0; kill_number < KILLS; kill_number++) {
        *progress = (struct progress){0};
        pid_t trial = start_trial(be_busy);
        char byte;
        assert_int_equal(read(ready[0], &byte, 1), 1);
        /* On a slow machine all kills would otherwise hit the first charge. */
        while (kill_number % 2 != 0 && progress->finished[DISCHARGE] == 0)
            usleep(100);
        nanosleep(&(struct timespec){.tv_nsec = (long)random_below(&random, 3000000)}, NULL);
        kill(trial, SIGKILL);
        assert_int_equal(end_of_trial(trial), SIGKILL);
        check_ledger(trial,
                     kill_number % DETAIL_ONE_IN == 0 ? NMT_LEVEL_DETAIL : NMT_LEVEL_SUMMARY);
        remove_ledger(trial);
        for (int i = 0; i < OPERATIONS; i++)
            caught[i] += progress->begun[i] != progress->finished[i];
    }
    print_message("kills in mid-charge %u, discharge %u, reserve %u, release %u\n", caught[CHARGE],
                  caught[DISCHARGE], caught[RESERVE], caught[RELEASE]);
    assert_true(caught[CHARGE] > 0 && caught[DISCHARGE] > 0 &&
                caught[RESERVE] + caught[RELEASE] > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRIAL_TEST(test_a_killed_process_is_off_by_the_operations_in_flight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
