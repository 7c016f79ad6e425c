#include "report/diff.h"

#include "model.h"

static struct nmt_snapshot *diff_of_builds(const char *earlier, const char *later)
{
    struct nmt_snapshot *before = nmt_snapshot_new(), *after = nmt_snapshot_new();
    add_site(before, earlier, "mab", 100);
    add_site(before, earlier, "mv", 30);
    add_site(after, later, "mn", 7);
    add_site(after, later, "mab", 150);
    before->categories.at[nmt_snapshot_category(before, "gone", 0)].peak_bytes = 5;
    struct nmt_snapshot *diff = nmt_diff_snapshots(before, after);
    nmt_snapshot_destroy(before);
    nmt_snapshot_destroy(after);

    assert_int_equal(diff->sites.count, 3);
    assert_int_equal(live_bytes_of(diff, "mab"), 50);
    assert_int_equal(live_bytes_of(diff, "mv"), -30);
    assert_int_equal(live_bytes_of(diff, "mn"), 7);
    assert_int_equal(diff->sites_before.at[site_named(diff, "mab")].values[0], 100);
    assert_int_equal(diff->sites_before.at[site_named(diff, "mn")].values[0], 0);
    assert_int_equal(diff->categories.at[0].values[NMT_METRIC_LIVE_BYTES], 27);
    assert_string_equal(diff->categories.at[1].path, "gone");
    assert_int_equal(diff->categories.at[1].peak_bytes, -5);
    assert_int_equal(diff->categories_before.count, 2);
    return diff;
}

static uint32_t line_of(const struct nmt_snapshot *diff, const char *stack)
{
    return innermost(diff, diff->sites.at[site_named(diff, stack)].stack)->line;
}

static void one_build_keeps_its_lines(void **state)
{
    (void)state;
    struct nmt_snapshot *diff = diff_of_builds("1", "1");
    assert_int_equal(line_of(diff, "mab"), 'b' + '1');
    nmt_snapshot_destroy(diff);
}

static void different_builds_match_by_symbol(void **state)
{
    (void)state;
    struct nmt_snapshot *diff = diff_of_builds("1", "2");
    assert_int_equal(line_of(diff, "mab"), 0);
    assert_int_equal(line_of(diff, "mn"), 'n' + '2');
    nmt_snapshot_destroy(diff);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_build_keeps_its_lines),
                                       cmocka_unit_test(different_builds_match_by_symbol)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
