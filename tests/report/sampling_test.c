/* The estimates of the sampled level, against what was really charged. Each trial has a category of
 * its own, so that one snapshot holds them all. */
#include "api/reader.h"
#include "core/support.h"
#include "ledger/sampling.h"
#include "report/ledger/read.h"
#include "stack/sampler.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIALS = 400, SAMPLE_BYTES = 4096 /* as CMake sets it */ };

static uint64_t random_state;
static int64_t truth[NMT_MAX_CATEGORIES][NMT_HEAP_METRICS];

/* Frees every third block. */
static FRAME void charge(nmt_category category, size_t bytes)
{
    nmt_ticket ticket = nmt_charge(category, bytes);
    int64_t *values = truth[category];
    values[NMT_METRIC_TOTAL_BYTES] += (int64_t)bytes;
    if (++values[NMT_METRIC_TOTAL_BLOCKS] % 3 == 0) {
        nmt_discharge(ticket, bytes);
    } else {
        values[NMT_METRIC_LIVE_BYTES] += (int64_t)bytes;
        values[NMT_METRIC_LIVE_BLOCKS]++;
    }
}

static void tiny(nmt_category category)
{
    for (int i = 0; i < 30000; i++)
        charge(category, 1 + random_below(&random_state, 24));
}

static void mixed(nmt_category category)
{
    for (int i = 0; i < 3000; i++)
        charge(category, 64 + random_below(&random_state, 1 << random_below(&random_state, 14)));
}

static void huge(nmt_category category)
{
    for (int i = 0; i < 300; i++)
        charge(category, SAMPLE_BYTES * 2 + random_below(&random_state, SAMPLE_BYTES * 8));
}

/* A sampler with fixed gaps would always land on the other category's block. */
static void in_step_with_the_gaps(nmt_category category)
{
    for (int i = 0; i < 1500; i++) {
        charge(NMT_ALL, SAMPLE_BYTES - 256);
        charge(category, 256);
    }
}

static void *charge_a_little(void *category)
{
    for (int i = 0; i < 30; i++)
        charge(*(nmt_category *)category, 96);
    return NULL;
}

/* No thread allocates as much as one mean gap. */
static void from_short_threads(nmt_category category)
{
    for (int i = 0; i < 60; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, charge_a_little, &category), 0);
        pthread_join(thread, NULL);
    }
}

static bool read_own_tables(void *unused, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    (void)unused;
    return nmt_ledger_read(table, offset, out, bytes);
}

static struct nmt_snapshot *take_snapshot(void)
{
    static struct nmt_symbols symbols;
    struct nmt_error error;
    struct nmt_snapshot *snapshot = nmt_ledger_snapshot(
        &(struct nmt_ledger_request){
            {read_own_tables, NULL, UINT64_MAX}, .name = "self", .symbols = &symbols},
        &error);
    assert_non_null(snapshot);
    return snapshot;
}

static struct nmt_site sum_of_category(const struct nmt_snapshot *snapshot, nmt_category category)
{
    struct nmt_site sum = {0};
    NMT_EACH (site, snapshot->sites) {
        if (site->category != category)
            continue;
        assert_int_not_equal(site->stack, NMT_EMPTY_STACK);
        nmt_add_variances(sum.variances, site->variances);
        for (int metric = 0; metric < NMT_METRICS; metric++)
            sum.values[metric] += site->values[metric];
    }
    return sum;
}

static void check_estimates(void **state)
{
    static int number;
    if (!HAS_POSIX && *state == from_short_threads)
        skip(); /* Wine takes many minutes to start 24,000 threads */
    nmt_category first = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        char name[16];
        snprintf(name, sizeof name, "%d", number++);
        nmt_category category = nmt_category_get(name);
        first = first ?: category;
        ((void (*)(nmt_category)) * state)(category);
    }
    struct nmt_snapshot *snapshot = take_snapshot();
    for (int metric = 0; metric < NMT_METRIC_AT_PEAK; metric++) {
        double excess = 0, variance = 0;
        int covered = 0;
        for (nmt_category category = first; category < first + TRIALS; category++) {
            struct nmt_site sum = sum_of_category(snapshot, category);
            int64_t miss = sum.values[metric] - truth[category][metric];
            assert_int_equal(snapshot->categories.at[category].values[metric],
                             truth[category][metric]);
            excess += (double)miss;
            variance += sum.variances[metric];
            covered += llabs(miss) <= nmt_error_of(sum.variances, metric);
        }
        double bias = excess / sqrt(variance);
        print_message("metric %d: bias of %+.2f standard errors, %.1f%% within their error\n",
                      metric, bias, 100.0 * covered / TRIALS);
        assert_true(fabs(bias) < 4);
        assert_in_range(covered, TRIALS * 90 / 100, TRIALS * 99 / 100);
    }
    nmt_snapshot_destroy(snapshot);
}

static void test_size_classes_are_narrow_and_in_order(void **state)
{
    (void)state;
    for (unsigned size_class = 0; size_class < NMT_MAX_SIZE_CLASS; size_class++) {
        uint64_t least = nmt_class_least_bytes(size_class);
        uint64_t next = nmt_class_least_bytes(size_class + 1);
        assert_int_equal(nmt_size_class(least), size_class);
        assert_int_equal(nmt_size_class(next - 1), size_class);
        assert_in_range(next - least, 1, NMT_MAX(least / 4, 1));
    }
    assert_int_equal(nmt_size_class(NMT_MAX_BLOCK_BYTES), NMT_MAX_SIZE_CLASS);
}

static void test_the_gaps_are_exponential(void **state)
{
    (void)state;
    enum { DRAWS = 1000000 };
    struct nmt_shard *shard = nmt_shard_enter();
    double sum = 0, long_gaps = 0;
    for (int i = 0; i < DRAWS; i++) {
        nmt_sampler_restart(shard);
        sum += (double)shard->bytes_until_stack + 0.5;
        long_gaps += shard->bytes_until_stack >= 3 * SAMPLE_BYTES;
    }
    nmt_shard_leave(shard);
    assert_float_equal(sum / DRAWS / SAMPLE_BYTES, 1, 0.005);
    assert_float_equal(long_gaps / DRAWS, exp(-3), 0.001);
}

static void test_large_blocks_regions_and_raised_levels_are_exact(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("exact");
    for (int i = 0; i < 30; i++)
        charge(category, 1 << 20);
    nmt_region_reserve(category, (void *)(1 << 20), 1);
    nmt_ticket sampled = nmt_charge(category, 1 << 20);
    assert_int_equal(nmt_level_set(NMT_LEVEL_DETAIL), NMT_OK);
    nmt_discharge(sampled, 1 << 20);
    for (int i = 0; i < 30; i++)
        charge(category, 1);
    assert_int_equal(nmt_level_set(NMT_LEVEL_SAMPLED), NMT_OK);

    struct nmt_snapshot *snapshot = take_snapshot();
    struct nmt_site sum = sum_of_category(snapshot, category);
    assert_int_equal(sum.values[NMT_METRIC_LIVE_BYTES], truth[category][NMT_METRIC_LIVE_BYTES]);
    assert_int_equal(nmt_error_of(sum.variances, NMT_METRIC_LIVE_BYTES), 0);
    assert_int_equal(sum.values[NMT_METRIC_RESERVED], 1);
    nmt_snapshot_destroy(snapshot);
}

#define ESTIMATES(load)                                                                            \
    {                                                                                              \
        "estimates for " #load, check_estimates, NULL, NULL, load                                  \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_size_classes_are_narrow_and_in_order),
        cmocka_unit_test(test_the_gaps_are_exponential),
        cmocka_unit_test(test_large_blocks_regions_and_raised_levels_are_exact),
        ESTIMATES(tiny),
        ESTIMATES(mixed),
        ESTIMATES(huge),
        ESTIMATES(in_step_with_the_gaps),
        ESTIMATES(from_short_threads),
    };
    if (!nmt_start())
        return 1;
    nmt_store(&nmt_header()->started_unix_ns,
              random_below(&random_state, UINT32_MAX)); /* the seed */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
