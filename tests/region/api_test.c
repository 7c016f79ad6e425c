/* The public calls on their own. model_test.c covers their meaning on all ranges. */
#include "support.h"

#include <stdio.h>
#include <string.h>

static void test_bad_input_changes_nothing(void **state)
{
    (void)state;
    const void *top = (const void *)(UINT64_MAX - PAGE + 1);
    nmt_region_reserve(NMT_ALL, AT(1), PAGE);
    assert_int_equal(nmt_region_reserve(NMT_ALL, AT(9), 0), NMT_OK);
    assert_int_equal(nmt_region_reserve(NMT_ALL, top, PAGE), NMT_EINVAL);
    assert_int_equal(nmt_region_release(AT(1), SIZE_MAX), NMT_EINVAL);
    assert_int_equal(nmt_region_move(AT(1), top, PAGE), NMT_EINVAL);
    assert_int_equal(nmt_region_reserve(NMT_NO_CATEGORY, AT(9), PAGE), NMT_EINVAL);
    assert_int_equal(nmt_region_retag(8000, AT(1), PAGE), NMT_EINVAL);
    assert_int_equal(nmt_space_release(NMT_NO_SPACE, PAGE, PAGE), NMT_EINVAL);
    assert_int_equal(nmt_region_find(AT(1), NULL), NMT_EINVAL);
    assert_int_equal(stats_of(NMT_ALL).reserved_bytes, PAGE);
}

static void test_ranges_are_bytes_up_to_both_ends(void **state)
{
    (void)state;
    nmt_region region;
    nmt_region_reserve(NMT_ALL, NULL, 3);
    nmt_region_reserve_and_commit(NMT_ALL, (const void *)(UINT64_MAX - 5), 5);
    assert_int_equal(nmt_region_find((const void *)2, &region), NMT_OK);
    assert_int_equal(region.bytes, 3);
    assert_int_equal(region.committed_by, NMT_NO_TICKET);
    assert_int_equal(nmt_region_find((const void *)3, &region), NMT_ENOENT);
    assert_int_equal(nmt_region_find((const void *)(UINT64_MAX - 1), &region), NMT_OK);
    assert_int_equal(region.base, UINT64_MAX - 5);
    assert_int_equal(nmt_region_find((const void *)UINT64_MAX, &region), NMT_ENOENT);
    assert_int_equal(stats_of(NMT_ALL).committed_bytes, 5);
}

static void test_one_change_may_touch_thousands_of_owners(void **state)
{
    (void)state;
    enum { OWNERS = 3000 };
    nmt_category last = NMT_ALL, heir = nmt_category_get("many/heir");
    for (unsigned i = 0; i < OWNERS; i++) {
        char path[32];
        snprintf(path, sizeof path, "many/%u", i);
        last = nmt_category_get(path);
        nmt_region_reserve_and_commit(last, AT(i), PAGE);
    }
    assert_int_equal(nmt_region_retag(heir, AT(0), OWNERS * PAGE), NMT_OK);
    nmt_region region;
    nmt_region_find(AT(7), &region);
    assert_int_equal(region.bytes, OWNERS * PAGE);
    assert_int_equal(stats_of(last).reserved_bytes, 0);
    assert_int_equal(stats_of(heir).committed_bytes, OWNERS * PAGE);
    assert_int_equal(stats_of(nmt_category_get("many")).peak_committed_bytes, OWNERS * PAGE);
}

static void test_spaces_are_apart(void **state)
{
    (void)state;
    nmt_category textures = nmt_category_get("textures");
    nmt_space gpu = nmt_space_get("gpu"), file = nmt_space_get("data.db");
    assert_int_equal(nmt_space_get("gpu"), gpu);
    assert_int_not_equal(file, gpu);
    assert_int_equal(nmt_space_get(""), NMT_NO_SPACE);
    assert_int_equal(nmt_space_get(NULL), NMT_NO_SPACE);

    nmt_space_reserve(gpu, textures, 0, 100);
    nmt_space_commit(gpu, 10, 50);
    nmt_space_uncommit(gpu, 20, 10);
    nmt_space_move(gpu, 0, 1000, 100);
    nmt_space_reserve_and_commit(file, NMT_ALL, 1000, 7);
    nmt_space_retag(file, textures, 1000, 4);
    nmt_space_release(file, 1000, 1);

    nmt_region_totals totals;
    assert_int_equal(nmt_space_totals(gpu, textures, &totals), NMT_OK);
    assert_memory_equal(&totals, &((nmt_region_totals){100, 40, 50}), sizeof totals);
    nmt_space_totals(file, textures, &totals);
    assert_memory_equal(&totals, &((nmt_region_totals){3, 3, 4}), sizeof totals);
    assert_int_equal(stats_of(textures).reserved_bytes, 0);

    nmt_region regions[2];
    size_t count;
    assert_int_equal(nmt_space_list(gpu, 1025, regions, 2, &count), NMT_OK);
    assert_int_equal(count, 2);
    assert_int_equal(regions[0].base, 1020);
    assert_int_equal(regions[1].bytes, 30);
    assert_int_equal(nmt_space_find(file, 1025, regions), NMT_ENOENT);
}

static void test_thread_stacks_in_each_form(void **state)
{
    (void)state;
    nmt_thread_stack mapped, counted, label;
    nmt_region region;
    nmt_region_reserve(NMT_ALL, AT(100), 10 * PAGE);
    nmt_thread_stack_record(NMT_ALL, AT(10), 4 * PAGE, NMT_STACK_REGION, &mapped);
    nmt_thread_stack_record(NMT_ALL, AT(20), 999, NMT_STACK_COUNTED, &counted);
    nmt_thread_stack_record(NMT_ALL, AT(102), PAGE, NMT_STACK_REGION, &label);
    assert_int_equal(nmt_region_find(AT(11), &region), NMT_OK);
    assert_int_equal(region.use, NMT_REGION_THREAD_STACK);
    assert_int_equal(nmt_region_find(AT(20), &region), NMT_ENOENT);
    assert_int_equal(stats_of(NMT_ALL).reserved_bytes, 10 * PAGE);

    assert_int_equal(nmt_thread_stack_delete(mapped), NMT_OK);
    assert_int_equal(nmt_thread_stack_delete(label), NMT_OK);
    assert_int_equal(nmt_region_find(AT(11), &region), NMT_ENOENT);
    assert_int_equal(nmt_region_find(AT(102), &region), NMT_OK);
    assert_int_equal(region.bytes, 10 * PAGE);

    nmt_thread_stack successor; /* in the same record */
    nmt_thread_stack_record(NMT_ALL, AT(30), PAGE, NMT_STACK_COUNTED, &successor);
    assert_int_equal(nmt_thread_stack_delete(label), NMT_ENOENT);
    assert_int_equal(nmt_thread_stack_delete(UINT64_MAX), NMT_ENOENT);
    assert_int_equal(nmt_thread_stack_delete(successor), NMT_OK);
    assert_int_equal(nmt_thread_stack_delete(counted), NMT_OK);
    assert_int_equal(nmt_thread_stack_record(NMT_ALL, AT(1), SIZE_MAX, NMT_STACK_REGION, &label),
                     NMT_EINVAL);
    assert_int_equal(label, NMT_NO_THREAD_STACK);
}

static void test_memory_per_region_in_any_order(void **state)
{
    (void)state;
    enum { REGIONS = 50000 };
    static const uint64_t strides[] = {1, REGIONS - 1, 7919};
    for (size_t order = 0; order < sizeof strides / sizeof *strides; order++) {
        for (uint64_t i = 0; i < REGIONS; i++)
            nmt_region_reserve(NMT_ALL, AT(i * strides[order] % REGIONS * 2), PAGE);
        assert_int_equal(stats_of(NMT_ALL).reserved_bytes, REGIONS * PAGE);
        assert_in_range(overhead().node_bytes, 0, 96 * REGIONS);
        release_everything(NULL);
    }
}

static void test_a_hard_budget_refuses_whole_changes(void **state)
{
    (void)state;
    nmt_category capped = nmt_category_get("capped"), inner = nmt_category_get("capped/inner");
    nmt_budget_set_hard(capped, 4 * PAGE);
    nmt_region_reserve(inner, AT(0), 10 * PAGE);
    nmt_region_reserve_and_commit(NMT_ALL, AT(10), PAGE);
    assert_int_equal(nmt_region_commit(AT(0), 3 * PAGE), NMT_OK);
    assert_int_equal(nmt_region_commit(AT(2), 3 * PAGE), NMT_EBUDGET);
    assert_int_equal(nmt_region_commit(AT(1), 3 * PAGE), NMT_OK);
    assert_int_equal(nmt_region_retag(capped, AT(10), PAGE), NMT_EBUDGET);
    assert_int_equal(nmt_region_retag(capped, AT(0), 10 * PAGE), NMT_OK);
    assert_int_equal(nmt_region_move(AT(0), AT(20), 10 * PAGE), NMT_OK);
    nmt_region_release(AT(20), 2 * PAGE);
    assert_int_equal(nmt_region_reserve_and_commit(inner, AT(40), 2 * PAGE), NMT_OK);
    assert_int_equal(stats_of(capped).peak_committed_bytes, 4 * PAGE);
    nmt_budget_set_hard(capped, NMT_NO_BUDGET);
}

#if HAS_POSIX
static int run_out_of_memory(void)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    nmt_region_reserve(NMT_ALL, AT(0), PAGE);
    setrlimit(RLIMIT_AS, &(struct rlimit){0, limit.rlim_max});
    uint64_t count = 1;
    nmt_status status;
    while ((status = nmt_region_reserve(NMT_ALL, AT(2 * count), PAGE)) == NMT_OK)
        count++;
    nmt_region region;
    if (status != NMT_ENOMEM || count < 50 || nmt_region_find(AT(2 * count), &region) != NMT_ENOENT)
        return 1;
    if (nmt_region_move(AT(0), AT(2 * count), 2 * count * PAGE) != NMT_ENOMEM)
        return 2;
    if (stats_of(NMT_ALL).reserved_bytes != count * PAGE ||
        nmt_region_find(AT(0), &region) != NMT_OK)
        return 3;
    setrlimit(RLIMIT_AS, &limit);
    nmt_region_commit(AT(0), 2 * count * PAGE);
    return stats_of(NMT_ALL).committed_bytes == 2 * count * PAGE ? 0 : 4;
}

static void test_running_out_of_memory_leaves_the_tree(void **state)
{
    (void)state;
    if (NMT_IS_SANITIZED) /* a sanitizer maps memory of its own at any time */
        skip();
    assert_in_child(run_out_of_memory);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_bad_input_changes_nothing, release_everything),
        cmocka_unit_test_setup(test_ranges_are_bytes_up_to_both_ends, release_everything),
        posix_unit_test_setup(test_running_out_of_memory_leaves_the_tree, release_everything),
        cmocka_unit_test_setup(test_one_change_may_touch_thousands_of_owners, release_everything),
        cmocka_unit_test_setup(test_a_hard_budget_refuses_whole_changes, release_everything),
        cmocka_unit_test_setup(test_spaces_are_apart, release_everything),
        cmocka_unit_test_setup(test_thread_stacks_in_each_form, release_everything),
        cmocka_unit_test_setup(test_memory_per_region_in_any_order, release_everything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
