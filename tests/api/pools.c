/* Pools and arenas. No address here is mapped, but for those inside a real block. */
#include "core/support.h"

static const char *const unmapped = (const char *)0x123400000000;

static void a_pool_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        SLOTS = 300,
        SLOT_BYTES = 20011 /* odd, so that every alignment occurs */
    };
    static size_t sizes[SLOTS];
    nmt_category pool = nmt_category_get("model/pool");
    uint64_t seed = 1, live = 0;
    for (int step = 0; step < 50000; step++) {
        size_t slot = random_below(&seed, SLOTS);
        const char *block = unmapped + slot * SLOT_BYTES;
        assert_int_equal(nmt_pool_block_bytes(pool, block), sizes[slot]);
        live -= sizes[slot];
        sizes[slot] = sizes[slot] != 0 ? 0 : 1 + random_below(&seed, step % 2 ? 40 : SLOT_BYTES);
        live += sizes[slot];
        assert_int_equal(sizes[slot] != 0 ? nmt_pool_record(pool, block, sizes[slot])
                                          : nmt_pool_forget(pool, block),
                         NMT_OK);
        assert_int_equal(stats_of(nmt_category_get("model")).live_bytes, live);
    }
    assert_int_equal(nmt_pool_drop(pool), NMT_OK);
    assert_int_equal(stats_of(pool).live_blocks, 0);
    assert_int_equal(stats_of(pool).live_bytes, 0);
}

static void pools_are_apart_and_blocks_may_have_their_own_category(void **state)
{
    (void)state;
    nmt_category one = nmt_category_get("one"), two = nmt_category_get("two");
    nmt_category tag = nmt_category_get("tag");
    nmt_pool_record(one, unmapped, 10);
    nmt_pool_record_as(two, tag, unmapped + 64, (size_t)5 << 32);
    assert_int_equal(nmt_pool_block_bytes(one, unmapped + 64), 0);
    assert_int_equal(stats_of(tag).live_bytes, (size_t)5 << 32);
    nmt_pool_drop(two);
    assert_int_equal(stats_of(tag).live_bytes, 0);
    assert_int_equal(stats_of(one).live_bytes, 10);
    nmt_pool_drop(one);
}

static void expect_arena_inside(const char *path, const char *outer)
{
    nmt_category pool = nmt_category_get(path);
    nmt_stats before = stats_of(NMT_ALL);
    nmt_pool_record(pool, outer + 1024, 100);
    nmt_pool_record(pool, outer, 20);
    nmt_pool_forget(pool, outer);
    assert_int_equal(nmt_pool_block_bytes(pool, outer + 1024), 100);
    assert_int_equal(stats_of(NMT_ALL).live_bytes, before.live_bytes);
    assert_int_equal(stats_of(pool).arenas, 1);
    assert_int_equal(stats_of(pool).arena_bytes, 100);
    assert_int_equal(stats_of(pool).arena_peak_bytes, 120);
    nmt_pool_drop(pool);
    assert_int_equal(stats_of(NMT_ALL).arenas, 0);
    assert_int_equal(stats_of(NMT_ALL).arena_bytes, 0);
}

static void a_pool_inside_counted_memory_is_an_arena(void **state)
{
    (void)state;
    char *block = nmt_malloc(NMT_ALL, 4096);
    expect_arena_inside("in a block", block);
    nmt_free(block);

    nmt_region_reserve_and_commit(NMT_ALL, unmapped, 4096);
    expect_arena_inside("in a region", unmapped);
    nmt_region_uncommit(unmapped, 4096);
    nmt_category pool = nmt_category_get("in a region");
    nmt_pool_record(pool, unmapped, 4096);
    assert_int_equal(stats_of(pool).live_bytes, 4096);
    expect_arena_inside("in a pool", unmapped);
    nmt_pool_drop(pool);
    nmt_region_release(unmapped, 4096);
}

static void drop(nmt_category pool, void *unused)
{
    (void)unused;
    nmt_pool_drop(pool);
}

static void a_callback_may_drop_the_pool_that_is_recording(void **state)
{
    (void)state;
    nmt_category pool = nmt_category_get("evicted");
    nmt_budget_set_soft(pool, 100, drop, NULL);
    nmt_pool_record(pool, unmapped, 90);
    nmt_pool_record(pool, unmapped + 90, 20);
    assert_int_equal(stats_of(pool).live_bytes, 20);
    nmt_pool_drop(pool);
    assert_int_equal(stats_of(pool).live_bytes, 0);
    nmt_budget_set_soft(pool, NMT_NO_BUDGET, NULL, NULL);
}

static void bad_pool_calls_leave_the_books_alone(void **state)
{
    (void)state;
    nmt_category pool = nmt_category_get("bad");
    uint64_t bad_calls = losses(NMT_LOSS_BAD_CALLS);
    assert_int_equal(nmt_pool_forget(pool, unmapped), NMT_ENOENT);
    assert_int_equal(nmt_pool_record(pool, unmapped, SIZE_MAX), NMT_EINVAL);
    assert_int_equal(nmt_pool_record(pool, (void *)UINTPTR_MAX, 2), NMT_EINVAL);
    assert_int_equal(nmt_pool_record(NMT_NO_CATEGORY, unmapped, 1), NMT_EINVAL);
    assert_int_equal(nmt_pool_forget(8000, unmapped), NMT_EINVAL);
    assert_int_equal(nmt_pool_drop(NMT_NO_CATEGORY), NMT_EINVAL);
    assert_int_equal(nmt_pool_block_bytes(NMT_NO_CATEGORY, unmapped), 0);
    assert_int_equal(losses(NMT_LOSS_BAD_CALLS) - bad_calls, 5);

    nmt_pool_record(pool, unmapped, 100);
    nmt_pool_record(pool, unmapped, 30);
    assert_int_equal(nmt_pool_forget(pool, unmapped + 1), NMT_ENOENT);
    assert_int_equal(stats_of(pool).live_bytes, 30);
    assert_int_equal(losses(NMT_LOSS_UNSEEN_FREES), 1);
    assert_int_equal(losses(NMT_LOSS_UNMATCHED_FREES), 2);
    nmt_pool_drop(pool);
}

static void a_block_of_any_size_replaces_one_of_any_other(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 8, 100, 8192, 1 << 20};
    nmt_category pool = nmt_category_get("replaced");
    const char *address = (const char *)(UINT64_C(1) << 40);
    for (size_t i = 0; i < 25; i++) {
        nmt_pool_record(pool, address, sizes[i / 5]);
        nmt_pool_record(pool, address, sizes[i % 5]);
        assert_int_equal(stats_of(pool).live_bytes, sizes[i % 5]);
        assert_int_equal(nmt_pool_forget(pool, address), NMT_OK);
        assert_int_equal(stats_of(pool).live_bytes, 0);
    }
    /* Also where the far block has pushed the near one's piece out of the cache of links. */
    nmt_pool_record(pool, address, 8);
    nmt_pool_record(pool, address + (1 << 30), 8);
    nmt_pool_record(pool, address, 100);
    assert_int_equal(stats_of(pool).live_bytes, 108);
    nmt_pool_record(pool, (void *)(UINTPTR_MAX - 4095), 32);
    assert_int_equal(nmt_pool_record(pool, (void *)(UINTPTR_MAX - 31), 100), NMT_EINVAL);
    nmt_pool_drop(pool);
}

static void arenas_roll_up_and_stay_out_of_the_totals(void **state)
{
    (void)state;
    nmt_arena one, two;
    nmt_arena_open(&one, nmt_category_get("jit/one"));
    nmt_scope_push(nmt_category_get("jit/two"));
    nmt_arena_open(&two, NMT_SCOPE_CATEGORY);
    nmt_scope_pop();
    nmt_arena_resize(&one, 1000);
    nmt_arena_resize(&one, 100);
    nmt_arena_resize(&two, 500);
    nmt_stats jit = stats_of(nmt_category_get("jit"));
    assert_int_equal(jit.arenas, 2);
    assert_int_equal(jit.arena_bytes, 600);
    assert_int_equal(jit.arena_peak_bytes, 1000);
    assert_int_equal(jit.live_bytes, 0);
    assert_int_equal(one.peak_bytes, 1000);

    assert_int_equal(nmt_arena_resize(&one, SIZE_MAX), NMT_EINVAL);
    assert_int_equal(nmt_arena_close(&one), NMT_OK);
    assert_int_equal(nmt_arena_close(&one), NMT_EINVAL);
    assert_int_equal(nmt_arena_open(&one, NMT_NO_CATEGORY), NMT_EINVAL);
    assert_int_equal(nmt_arena_resize(&one, 1), NMT_EINVAL);
    assert_int_equal(nmt_arena_open(NULL, NMT_ALL), NMT_EINVAL);
    assert_int_equal(nmt_arena_close(&two), NMT_OK);
    assert_int_equal(stats_of(NMT_ALL).arenas, 0);
    assert_int_equal(stats_of(NMT_ALL).arena_bytes, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_agrees_with_an_array),
        cmocka_unit_test(pools_are_apart_and_blocks_may_have_their_own_category),
        cmocka_unit_test(a_pool_inside_counted_memory_is_an_arena),
        cmocka_unit_test(a_callback_may_drop_the_pool_that_is_recording),
        cmocka_unit_test(bad_pool_calls_leave_the_books_alone),
        cmocka_unit_test(a_block_of_any_size_replaces_one_of_any_other),
        cmocka_unit_test(arenas_roll_up_and_stay_out_of_the_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
