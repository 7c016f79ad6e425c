/* Budgets under 64 threads that free each other's blocks. */
#include "crowd.h"
#include "room.h"

#include <pthread.h>

enum { STEPS = 2000, MIB = 1 << 20 };

static struct crowd crowd;
static uint64_t limit;

static void gather(const char *path, uint64_t hard_bytes)
{
    crowd = (struct crowd){.category = nmt_category_get(path)};
    limit = hard_bytes;
    nmt_budget_set_hard(crowd.category, limit);
}

static void disperse(void)
{
    crowd_check_and_free_all(&crowd);
    assert_true(has_room_for(crowd.category, limit));
    nmt_budget_set_hard(crowd.category, NMT_NO_BUDGET);
}

static void churn(unsigned index)
{
    uint64_t seed = index;
    for (int step = 0; step < STEPS; step++)
        crowd_step(&crowd, index, &seed);
}

static void racing_threads_never_pass_a_hard_budget(void **state)
{
    (void)state;
    for (nmt_level level = NMT_LEVEL_SUMMARY; level <= NMT_LEVEL_SAMPLED; level++) {
        nmt_level_set(level);
        gather((const char *[]){"", "tight/summary", "tight/detail", "tight/sampled"}[level],
               400000);
        run_threads(CROWD_THREADS, churn);
        assert_true(crowd.refusals > 1000);
        assert_in_range(crowd.peak_bytes, limit - CROWD_MOST_BLOCK_BYTES, limit);
        assert_true(stats_of(crowd.category).peak_bytes <= limit);
        disperse();
    }
    nmt_level_set(NMT_LEVEL_SUMMARY);
}

/* Each thread swings between nothing and its share, so credit is lent and recalled all the time.
 */
static void swing_within_share(unsigned index)
{
    uint64_t seed = index;
    for (int round = 0; round < 300; round++) {
        uint64_t small = 1 + random_below(&seed, 1000), large = limit / CROWD_THREADS - small;
        nmt_ticket first = nmt_charge(crowd.category, small);
        nmt_ticket second = nmt_charge(crowd.category, large);
        crowd.refusals += first == NMT_NO_TICKET || second == NMT_NO_TICKET;
        crowd_count(&crowd, (int64_t)(small + large));
        sched_yield();
        crowd_count(&crowd, -(int64_t)(small + large));
        nmt_discharge(second, large);
        nmt_discharge(first, small);
        if (round % 4 == 0)
            sched_yield();
    }
}

static void what_fits_is_never_refused(void **state)
{
    (void)state;
    gather("shared out", 64 * MIB);
    run_threads(CROWD_THREADS, swing_within_share);
    assert_int_equal(crowd.refusals, 0);
    assert_true(crowd.peak_bytes > 16 * MIB);
    assert_true(has_room_for(crowd.category, limit));
    nmt_budget_set_hard(crowd.category, NMT_NO_BUDGET);
}

static pthread_barrier_t barrier;
static bool had_room;

static void idle_while_one_takes_all(unsigned index)
{
    nmt_free(nmt_malloc(crowd.category, 100));
    pthread_barrier_wait(&barrier);
    if (index == 0)
        had_room = has_room_for(crowd.category, limit);
    pthread_barrier_wait(&barrier);
}

static void idle_threads_hold_nothing_back(void **state)
{
    (void)state;
    gather("idle", 64 * MIB);
    pthread_barrier_init(&barrier, NULL, CROWD_THREADS);
    run_threads(CROWD_THREADS, idle_while_one_takes_all);
    assert_true(had_room);
    nmt_budget_set_hard(crowd.category, NMT_NO_BUDGET);
}

static void churn_and_change_budget(unsigned index)
{
    uint64_t seed = index;
    for (int step = 0; step < STEPS; step++) {
        if (index % 8 == 0 && step % 100 == 50)
            nmt_budget_set_hard(crowd.category, step / 100 % 2 == 0 ? NMT_NO_BUDGET : limit);
        crowd_step(&crowd, index, &seed);
    }
}

static void a_budget_that_comes_and_goes_does_not_drift(void **state)
{
    (void)state;
    crowd = (struct crowd){.category = nmt_category_get("changing")};
    limit = 400000;
    run_threads(CROWD_THREADS, churn_and_change_budget);
    assert_true(crowd.refusals > 0);
    disperse();
}

#if HAS_POSIX
static _Atomic unsigned forks, wrong_children;

static void churn_and_fork(unsigned index)
{
    uint64_t seed = index;
    for (int step = 0; step < STEPS; step++) {
        crowd_step(&crowd, index, &seed);
        if (index != 0 || step % 250 != 0)
            continue;
        pid_t child = fork();
        if (child == 0)
            _exit(!has_room_for(crowd.category, limit - stats_of(crowd.category).live_bytes));
        int status;
        wrong_children += waitpid(child, &status, 0) != child || status != 0;
        forks++;
    }
}

static void a_child_has_the_room_that_its_books_leave(void **state)
{
    (void)state;
    gather("forked", 8 * MIB);
    run_threads(CROWD_THREADS, churn_and_fork);
    assert_int_equal(forks, STEPS / 250);
    assert_int_equal(wrong_children, 0);
    disperse();
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(racing_threads_never_pass_a_hard_budget),
        cmocka_unit_test(what_fits_is_never_refused),
        cmocka_unit_test(idle_threads_hold_nothing_back),
        cmocka_unit_test(a_budget_that_comes_and_goes_does_not_drift),
        posix_unit_test(a_child_has_the_room_that_its_books_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
