#include "support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void test_paths_are_cleaned(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"db/cache", "db/cache"},
        {" db / cache/\r\n", "db/cache"},
        {"//db//cache", "db/cache"},
        {"DB/page cache", "DB/page cache"},
        {"", ""},
        {" / ", ""},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++) {
        assert_string_equal(nmt_category_path(nmt_category_get(cases[i][0])), cases[i][1]);
        assert_int_equal(nmt_category_get(cases[i][0]), nmt_category_get(cases[i][1]));
    }
    assert_int_equal(nmt_category_get(""), NMT_ALL);
}

static void test_the_malloc_family_counts_requested_bytes(void **state)
{
    (void)state;
    nmt_category one = nmt_category_get("family/one"), two = nmt_category_get("family/two");
    void *blocks[] = {nmt_malloc(one, 0), nmt_calloc(one, 3, 7), nmt_aligned_alloc(one, 4096, 5),
                      nmt_strdup(one, "text"), nmt_realloc(one, NULL, 100)};
    assert_int_equal((uintptr_t)blocks[2] % 4096, 0);
    assert_string_equal(blocks[3], "text");
    assert_int_equal(stats_of(one).live_bytes, 21 + 5 + 5 + 100);
    assert_int_equal(stats_of(one).live_blocks, 5);

    blocks[4] = nmt_realloc(two, blocks[4], 100000);
    assert_int_equal(stats_of(one).live_bytes, 31);
    assert_int_equal(stats_of(two).live_bytes, 100000);
    assert_int_equal(stats_of(nmt_category_get("family")).peak_bytes, 100031);

    assert_null(nmt_aligned_alloc(one, 24, 5));
    assert_int_equal(errno, EINVAL);
    for (size_t i = 0; i < NMT_COUNT_OF(blocks); i++)
        nmt_free(blocks[i]);
    nmt_free(NULL);
    nmt_stats family = stats_of(nmt_category_get("family"));
    assert_int_equal(family.live_bytes + family.live_blocks, 0);
    assert_int_equal(family.total_blocks, 6);
    assert_int_equal(losses(NMT_LOSS_UNMATCHED_FREES), 0);
}

static void test_bad_arguments_are_counted_and_harm_nothing(void **state)
{
    (void)state;
    char long_path[NMT_MAX_PATH_BYTES + 2] = "";
    memset(long_path, 'x', NMT_MAX_PATH_BYTES + 1);
    nmt_stats stats;
    assert_int_equal(nmt_category_get(NULL), NMT_NO_CATEGORY);
    assert_int_equal(nmt_category_get(long_path), NMT_NO_CATEGORY);
    assert_int_not_equal(nmt_category_get(long_path + 1), NMT_NO_CATEGORY);
    assert_int_equal(nmt_category_stats(NMT_NO_CATEGORY, &stats), NMT_EINVAL);
    assert_int_equal(nmt_category_stats(NMT_ALL, NULL), NMT_EINVAL);
    assert_null(nmt_category_path(5000));

    uint64_t live_bytes = stats_of(NMT_ALL).live_bytes;
    void *block = nmt_malloc(NMT_NO_CATEGORY, 10);
    assert_int_equal(stats_of(NMT_ALL).live_bytes, live_bytes + 10);
    nmt_discharge(NMT_NO_TICKET, 1);
    nmt_discharge(5000, 1);
    nmt_discharge(0xdeadbeef, 1);
    nmt_free(malloc(10));
    assert_int_equal(stats_of(NMT_ALL).live_bytes, live_bytes + 10);
    assert_int_equal(losses(NMT_LOSS_BAD_CALLS), 5);
    assert_int_equal(losses(NMT_LOSS_UNMATCHED_FREES), 1);
    nmt_free(block);
}

enum { RACERS = 4, RACED = 1000 };
static nmt_category raced[RACERS][RACED];

static void make_categories(unsigned racer)
{
    for (int i = 0; i < RACED; i++) {
        char path[32];
        snprintf(path, sizeof path, "raced/%d/%d", i % 10, i);
        raced[racer][i] = nmt_category_get(path);
        nmt_charge(raced[racer][i], 3);
    }
}

static void test_threads_agree_on_new_categories(void **state)
{
    (void)state;
    run_threads(RACERS, make_categories);
    for (int racer = 1; racer < RACERS; racer++)
        assert_memory_equal(raced[racer], raced[0], sizeof raced[0]);
    assert_int_equal(stats_of(nmt_category_get("raced")).live_bytes, RACERS * RACED * 3);
    assert_int_equal(stats_of(nmt_category_get("raced/7")).live_blocks, RACERS * RACED / 10);
}

static void test_the_limit_refuses_only_new_categories(void **state)
{
    (void)state;
    int made = 0;
    char path[32];
    do
        snprintf(path, sizeof path, "%d", made++);
    while (*nmt_category_path(nmt_category_get(path)) != '\0'); /* until an alias of the root */
    assert_in_range(made, 4096, NMT_MAX_CATEGORIES);
    assert_string_equal(nmt_category_path(nmt_category_get("db/cache")), "db/cache");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_paths_are_cleaned),
        cmocka_unit_test(test_the_malloc_family_counts_requested_bytes),
        cmocka_unit_test(test_bad_arguments_are_counted_and_harm_nothing),
        cmocka_unit_test(test_threads_agree_on_new_categories),
        cmocka_unit_test(test_the_limit_refuses_only_new_categories),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
