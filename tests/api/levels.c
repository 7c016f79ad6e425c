/* Level changes and shutdown under 64 threads. Off is final, so the order of the tests matters. */
#include "api/config.h"
#include "crowd.h"

#include <unistd.h>

enum { STEPS = 2000 };

static struct crowd crowd;
static _Atomic unsigned steps_at[NMT_LEVEL_SAMPLED + 1];
/* Goes by the whole crowd's progress, so that it does not depend on which thread runs when. */
static void (*meddle)(uint64_t blocks_so_far);

static void churn(unsigned index)
{
    uint64_t seed = index;
    for (int step = 0; step < STEPS; step++) {
        if (meddle != NULL)
            meddle(crowd.total_blocks);
        steps_at[nmt_level_get()]++;
        crowd_step(&crowd, index, &seed);
    }
}

static void run_crowd(const char *path, void (*meddling)(uint64_t))
{
    crowd = (struct crowd){.category = nmt_category_get(path)};
    steps_at[NMT_LEVEL_SUMMARY] = steps_at[NMT_LEVEL_DETAIL] = 0;
    meddle = meddling;
    run_threads(CROWD_THREADS, churn);
}

static void totals_are_exact_at_each_level(void **state)
{
    (void)state;
    for (nmt_level level = NMT_LEVEL_SUMMARY; level <= NMT_LEVEL_SAMPLED; level++) {
        assert_int_equal(nmt_level_set(level), NMT_OK);
        run_crowd((const char *[]){NMT_LEVEL_NAMES}[level], NULL);
        assert_int_equal(steps_at[level], CROWD_THREADS * STEPS);
        crowd_check_and_free_all(&crowd);
    }
    assert_int_equal(nmt_level_set((nmt_level)4), NMT_EINVAL);
}

static void switch_level(uint64_t blocks_so_far)
{
    if (blocks_so_far % 500 == 0)
        nmt_level_set(blocks_so_far / 500 % 2 ? NMT_LEVEL_SUMMARY : NMT_LEVEL_DETAIL);
}

static void totals_are_exact_across_changes(void **state)
{
    (void)state;
    nmt_level_set(NMT_LEVEL_DETAIL);
    nmt_ticket site = nmt_charge(NMT_ALL, 10);
    run_crowd("changing", switch_level);
    assert_true(steps_at[NMT_LEVEL_SUMMARY] > STEPS && steps_at[NMT_LEVEL_DETAIL] > STEPS);
    crowd_check_and_free_all(&crowd);

    nmt_level_set(NMT_LEVEL_SUMMARY);
    nmt_discharge(site, 10);
    assert_int_equal(sum_of_site(site, NULL).freed_bytes, 10);
}

static void shut_down_half_way(uint64_t blocks_so_far)
{
    if (blocks_so_far > CROWD_THREADS * STEPS / 2)
        nmt_shutdown();
    switch_level(blocks_so_far);
}

static void *survivor;

static void shutdown_is_final_and_discharges_what_it_outlives(void **state)
{
    (void)state;
    survivor = nmt_malloc(NMT_ALL, 100);
    nmt_budget_set_hard(NMT_ALL, 64 << 20);
    run_crowd("shut down", shut_down_half_way);
    assert_true(steps_at[NMT_LEVEL_OFF] > STEPS && stats_of(crowd.category).total_blocks > STEPS);
    crowd_free_all(&crowd);
    assert_int_equal(losses(NMT_LOSS_UNMATCHED_FREES), 0);

    assert_int_equal(nmt_level_set(NMT_LEVEL_SUMMARY), NMT_EOFF);
    assert_int_equal(nmt_budget_set_hard(NMT_ALL, 1), NMT_EOFF);
    assert_int_equal(nmt_watch_begin(), NMT_EOFF);
    assert_int_not_equal(nmt_charge(NMT_ALL, 1 << 30), NMT_NO_TICKET);
    assert_int_equal(nmt_pool_record(NMT_ALL, &crowd, 1), NMT_OK);
    assert_int_equal(nmt_pool_forget(NMT_ALL, &crowd), NMT_OK);
    assert_int_equal(stats_of(NMT_ALL).live_bytes, 100);
}

/* After nmt's own destructor. */
__attribute__((destructor(101))) static void free_last(void)
{
    nmt_stats stats;
    nmt_free(nmt_realloc(NMT_ALL, survivor, 200));
    if (nmt_category_stats(NMT_ALL, &stats) != NMT_OK || stats.live_bytes != 0)
        _exit(1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_are_exact_at_each_level),
        cmocka_unit_test(totals_are_exact_across_changes),
        cmocka_unit_test(shutdown_is_final_and_discharges_what_it_outlives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
