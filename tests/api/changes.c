/* Resizing, moving and retagging, and pools whose blocks come from several sources. */
#include "core/support.h"

#include <errno.h>
#include <stdlib.h>

static const char *const unmapped = (const char *)0x123400000000;

static nmt_extent extent_at(const void *address)
{
    nmt_extent extent;
    assert_int_equal(nmt_address_find(address, &extent), NMT_OK);
    return extent;
}

static void a_block_keeps_or_changes_its_owner(void **state)
{
    (void)state;
    nmt_level_set(NMT_LEVEL_DETAIL);
    nmt_category from = nmt_category_get("t/from"), to = nmt_category_get("t/to");
    void *block = nmt_malloc(from, 100);
    const nmt_ticket site = extent_at(block).ticket;
    block = nmt_realloc(NMT_SAME_OWNER, block, 50000);
    assert_int_equal(extent_at(block).ticket, site);
    struct nmt_sum sum = sum_of_site(site, NULL);
    assert_int_equal(sum.allocated_bytes - sum.freed_bytes, 50000);

    nmt_budget_set_hard(nmt_category_get("t"), 50000);
    nmt_budget_set_hard(to, 49999);
    assert_int_equal(nmt_block_retag(to, block), NMT_EBUDGET);
    assert_int_equal(extent_at(block).ticket, site);
    nmt_budget_set_hard(to, 50000);
    assert_int_equal(nmt_block_retag(to, block), NMT_OK);
    assert_true(stats_of(from).live_bytes == 0 && stats_of(to).live_bytes == 50000);
    assert_int_equal(stats_of(nmt_category_get("t")).peak_bytes, 50000);

    assert_int_equal(nmt_block_retag(NMT_NO_CATEGORY, block), NMT_EINVAL);
    assert_int_equal(nmt_block_retag(to, &sum), NMT_ENOENT);
    nmt_free(block);
    nmt_scope_push(from);
    block = nmt_realloc(NMT_SAME_OWNER, NULL, 10);
    nmt_scope_pop();
    assert_int_equal(extent_at(block).category, from);
    nmt_free(block);
}

static void a_pool_block_moves_in_one_step(void **state)
{
    (void)state;
    nmt_category pool = nmt_category_get("moves");
    nmt_budget_set_hard(pool, 1000);
    nmt_pool_record(pool, unmapped, 900);
    assert_int_equal(nmt_pool_change(pool, pool, unmapped, unmapped + 4096, 1001), NMT_EBUDGET);
    assert_int_equal(nmt_pool_block_bytes(pool, unmapped), 900);
    assert_int_equal(nmt_pool_change(pool, pool, unmapped, unmapped + 4096, 1000), NMT_OK);
    assert_int_equal(nmt_pool_change(pool, pool, unmapped, unmapped, 1), NMT_ENOENT);
    assert_int_equal(nmt_pool_change(pool, pool, unmapped + 4096, unmapped, SIZE_MAX), NMT_EINVAL);
    assert_int_equal(nmt_pool_block_bytes(pool, unmapped + 4096), 1000);
    assert_int_equal(stats_of(pool).peak_bytes, 1000);
    nmt_pool_drop(pool);
}

/* As CPython's object allocator: small blocks from memory of its own, large ones from the next. */
static void *reallocate(void *calls, void *block, size_t bytes)
{
    ++*(int *)calls;
    if (block == unmapped)
        block = NULL;
    if (bytes > 512)
        return nmt_realloc(nmt_category_get("python/raw"), block, bytes);
    nmt_free(block);
    return (void *)unmapped;
}

static void blocks_of_several_sources_count_once(void **state)
{
    (void)state;
    nmt_category python = nmt_category_get("python"), pool = nmt_category_get("python/objects");
    nmt_budget_set_hard(pool, 2000);
    nmt_budget_set_hard(python, 2100);
    int calls = 0;
    void *block = NULL;
    static const size_t sizes[] = {100, 1000, 2000, 50, 600};
    for (size_t i = 0; i < NMT_COUNT_OF(sizes); i++) {
        assert_non_null(block = nmt_pool_realloc(pool, pool, block, sizes[i], reallocate, &calls));
        assert_int_equal(stats_of(python).live_bytes, sizes[i]);
        assert_int_equal(stats_of(pool).arena_bytes, sizes[i] > 512 ? sizes[i] : 0);
    }
    errno = 0;
    assert_null(nmt_pool_realloc(pool, pool, block, 2001, reallocate, &calls));
    assert_true(errno == ENOMEM && calls == NMT_COUNT_OF(sizes));
    assert_int_equal(nmt_pool_forget(pool, block), NMT_OK);
    nmt_free(block);
    assert_int_not_equal(nmt_charge(pool, 2000), NMT_NO_TICKET);
}

static void a_later_block_may_lie_in_another_pools(void **state)
{
    (void)state;
    nmt_category raw = nmt_category_get("layers/raw"), objects = nmt_category_get("layers/objects");
    const char *base = unmapped + (1 << 30);
    nmt_pool_record(objects, base, 32);
    nmt_pool_record(raw, base + 1024, 1000);
    nmt_pool_record(objects, base + 1024, 1000);
    nmt_pool_record(objects, base + 2048, 32);
    assert_int_equal(stats_of(nmt_category_get("layers")).live_bytes, 1064);
    assert_int_equal(stats_of(objects).arena_bytes, 1000);
}

static int granted_in(nmt_category pool, const char *slab)
{
    int granted = 0;
    for (size_t i = 0; i < 100; i++)
        granted += nmt_pool_record(pool, slab + i * 1024, 1024) == NMT_OK;
    nmt_pool_drop(pool);
    return granted;
}

static void a_slab_counts_once_in_each_budget(void **state)
{
    (void)state;
    nmt_category db = nmt_category_get("db"), cache = nmt_category_get("db/cache");
    char *slab = nmt_malloc(nmt_category_get("db/slabs"), 1 << 20);
    nmt_budget_set_hard(db, 1 << 20);
    assert_int_equal(granted_in(cache, slab), 100);
    nmt_budget_set_hard(cache, 4096);
    assert_int_equal(granted_in(cache, slab), 4);
    assert_int_equal(granted_in(cache, slab + 500000), 4);
    nmt_free(slab);
}

static void *move_to(void *target, void *block, size_t bytes)
{
    (void)block, (void)bytes;
    return target;
}

static void a_block_leaves_and_enters_a_slab_within_its_budgets(void **state)
{
    (void)state;
    nmt_category outer = nmt_category_get("outer"), pool = nmt_category_get("outer/pool");
    char *slab = nmt_malloc(outer, 8192), *apart = (char *)unmapped + (UINT64_C(2) << 30);
    nmt_budget_set_hard(outer, 8192 + 900);
    nmt_budget_set_hard(pool, 1000);
    assert_int_equal(nmt_pool_record(pool, apart, 800), NMT_OK);
    assert_int_equal(nmt_pool_change(pool, pool, apart, slab, 1000), NMT_OK);
    assert_int_equal(nmt_pool_change(pool, pool, slab, apart, 901), NMT_EBUDGET);
    assert_int_equal(nmt_pool_change(pool, pool, slab, slab, 100), NMT_OK);
    assert_null(nmt_pool_realloc(pool, pool, slab, 901, move_to, apart));
    assert_ptr_equal(nmt_pool_realloc(pool, pool, slab, 900, move_to, apart), apart);
    assert_int_equal(stats_of(outer).live_bytes, 8192 + 900);
    nmt_pool_drop(pool);
    assert_int_equal(nmt_charge(pool, 901), NMT_NO_TICKET);
    assert_int_not_equal(nmt_charge(pool, 900), NMT_NO_TICKET);
    nmt_free(slab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_keeps_or_changes_its_owner),
        cmocka_unit_test(a_pool_block_moves_in_one_step),
        cmocka_unit_test(blocks_of_several_sources_count_once),
        cmocka_unit_test(a_later_block_may_lie_in_another_pools),
        cmocka_unit_test(a_slab_counts_once_in_each_budget),
        cmocka_unit_test(a_block_leaves_and_enters_a_slab_within_its_budgets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
