/* Budgets, with one thread at a time. */
#include "base/size.h"
#include "core/support.h"
#include "room.h"
#include "thread/shard.h"

#include <errno.h>

enum { MIB = 1 << 20 };

static const char *const unmapped = (const char *)0x123400000000;

static void a_budget_counts_what_is_live_and_can_be_lifted(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("lifted");
    void *before = nmt_malloc(nmt_category_get("lifted/child"), 1000);
    nmt_budget_set_hard(category, MIB);
    assert_true(has_room_for(category, MIB - 1000));
    errno = 0;
    assert_null(nmt_malloc(category, MIB));
    assert_int_equal(errno, ENOMEM);
    nmt_budget budget;
    nmt_budget_get(category, &budget);
    assert_int_equal(budget.hard_bytes, MIB);
    assert_int_equal(budget.soft_bytes, NMT_NO_BUDGET);
    assert_int_equal(budget.refusals, 2);

    nmt_budget_set_hard(category, NMT_NO_BUDGET);
    nmt_free(before);
    void *large = nmt_malloc(category, 2 * MIB);
    nmt_free(nmt_malloc(category, 0));
    assert_int_equal(nmt_load(&nmt_self.key), nmt_generation()); /* back on the fast path */

    nmt_budget_set_hard(category, MIB);
    assert_null(nmt_malloc(category, 1));
    assert_int_equal(stats_of(category).live_bytes, 2 * MIB);
    nmt_free(large);
    assert_true(has_room_for(category, MIB));
    nmt_budget_set_hard(category, NMT_NO_BUDGET);
}

static void a_realloc_needs_room_for_what_it_adds(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("resized");
    nmt_budget_set_hard(category, 1000);
    char *block = nmt_strdup(category, "kept");
    assert_non_null(block = nmt_realloc(category, block, 900));
    assert_non_null(block = nmt_realloc(category, block, 1000));
    assert_null(nmt_realloc(category, block, 1001));
    assert_null(nmt_realloc(category, block, SIZE_MAX));
    assert_string_equal(block, "kept");
    assert_int_equal(nmt_block_bytes(block), 1000);

    nmt_budget_set_hard(category, 10);
    assert_non_null(block = nmt_realloc(category, block, 500));
    nmt_budget_set_hard(category, NMT_MAX_BLOCK_BYTES - 1);
    assert_null(nmt_realloc(category, block, NMT_MAX_BLOCK_BYTES / 2)); /* by the allocator */
    assert_true(has_room_for(category, NMT_MAX_BLOCK_BYTES - 501));
    nmt_free(nmt_realloc(category, block, 0)); /* musl returns a block */
    assert_true(has_room_for(category, NMT_MAX_BLOCK_BYTES - 1));
    nmt_budget_set_hard(category, NMT_NO_BUDGET);
}

/* A chain and a sibling, each with a budget that the model follows. */
static const struct {
    const char *path;
    int parent;
    uint64_t limit;
} tree[] = {{"m", -1, 900000}, {"m/a", 0, 600000}, {"m/a/x", 1, 200000}, {"m/b", 0, 500000}};

struct model_block {
    void *block;
    int node;
    uint64_t bytes;
};

static bool model_fits(const struct model_block *blocks, size_t count, size_t slot, int node,
                       uint64_t bytes)
{
    uint64_t used[NMT_COUNT_OF(tree)] = {0};
    for (size_t i = 0; i < count; i++)
        for (int at = blocks[i].node; i != slot && at >= 0; at = tree[at].parent)
            used[at] += blocks[i].bytes;
    for (; node >= 0; node = tree[node].parent)
        if (used[node] + bytes > tree[node].limit)
            return false;
    return true;
}

static void nested_budgets_agree_with_a_model(void **state)
{
    (void)state;
    static struct model_block blocks[64];
    for (size_t i = 0; i < NMT_COUNT_OF(tree); i++)
        nmt_budget_set_hard(nmt_category_get(tree[i].path), tree[i].limit);
    uint64_t seed = 2, refusals = 0;
    for (int step = 0; step < 30000; step++) {
        size_t slot = random_below(&seed, NMT_COUNT_OF(blocks));
        int node = (int)random_below(&seed, NMT_COUNT_OF(tree));
        uint64_t bytes = 1 + random_below(&seed, step / 1000 % 2 ? 2000 : 60000);
        if (step % 5 == 0) {
            nmt_free(blocks[slot].block);
            blocks[slot] = (struct model_block){0};
        }
        void *block = nmt_realloc(nmt_category_get(tree[node].path), blocks[slot].block, bytes);
        assert_int_equal(block != NULL,
                         model_fits(blocks, NMT_COUNT_OF(blocks), slot, node, bytes));
        refusals += block == NULL;
        if (block != NULL)
            blocks[slot] = (struct model_block){block, node, bytes};
    }
    assert_in_range(refusals, 1000, 15000);
    for (size_t i = 0; i < NMT_COUNT_OF(tree); i++)
        nmt_budget_set_hard(nmt_category_get(tree[i].path), NMT_NO_BUDGET);
}

static void committed_bytes_share_the_budget(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("mapped"), child = nmt_category_get("mapped/child");
    nmt_region_reserve(child, unmapped, 100 * MIB);
    nmt_region_commit(unmapped, MIB);
    nmt_budget_set_hard(category, 4 * MIB);
    void *block = nmt_malloc(category, MIB);
    assert_int_equal(nmt_region_commit(unmapped, 3 * MIB + 1), NMT_EBUDGET);
    assert_int_equal(stats_of(category).committed_bytes, MIB);
    assert_int_equal(nmt_region_commit(unmapped, 3 * MIB), NMT_OK);
    assert_true(has_room_for(category, 0));

    assert_int_equal(nmt_region_retag(category, unmapped, MIB), NMT_OK);
    assert_int_equal(nmt_region_retag(NMT_ALL, unmapped, MIB), NMT_OK);
    assert_true(has_room_for(category, MIB));
    nmt_region_release(unmapped, 100 * MIB);
    nmt_free(block);
    assert_true(has_room_for(category, 4 * MIB));
    nmt_budget_set_hard(category, NMT_NO_BUDGET);
}

struct calls {
    unsigned count;
    void *evicted;
};

static void count_and_evict(nmt_category category, void *context)
{
    struct calls *calls = context;
    assert_int_not_equal(nmt_load(&nmt_self.key), NMT_KEY_BUSY);
    calls->count++;
    nmt_free(nmt_malloc(category, 1));
    nmt_free(calls->evicted);
    calls->evicted = NULL;
    errno = EIO;
}

static void a_soft_limit_calls_back_at_each_crossing(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("soft");
    struct calls calls = {0};
    nmt_budget_set_soft(category, MIB, count_and_evict, &calls);
    nmt_ticket ticket = NMT_NO_TICKET;
    for (unsigned round = 0; round < 3; round++) {
        errno = 0;
        for (unsigned live = 64; live <= 2 * MIB; live += 64) {
            ticket = nmt_charge(category, 64);
            assert_int_equal(calls.count, round + (live > MIB));
        }
        assert_int_equal(errno, 0);
        for (unsigned live = 2 * MIB; live > 0; live -= 64)
            nmt_discharge(ticket, 64);
    }

    calls.evicted = nmt_malloc(category, MIB);
    void *block = nmt_realloc(category, NULL, 1);
    assert_int_equal(calls.count, 4);
    assert_int_equal(stats_of(category).live_bytes, 1);
    nmt_region_reserve_and_commit(category, unmapped, MIB);
    assert_int_equal(calls.count, 5);
    nmt_region_release(unmapped, MIB);
    nmt_budget_set_soft(category, 0, count_and_evict, &calls);
    assert_int_equal(calls.count, 6);
    nmt_budget_set_soft(category, NMT_NO_BUDGET, NULL, NULL);
    nmt_free(block);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    nmt_budget budget;
    assert_int_equal(nmt_budget_set_hard(NMT_NO_CATEGORY, 1), NMT_EINVAL);
    assert_int_equal(nmt_budget_set_soft(NMT_ALL, 1, NULL, NULL), NMT_EINVAL);
    assert_int_equal(nmt_budget_get(8000, &budget), NMT_EINVAL);
    assert_int_equal(nmt_budget_get(NMT_ALL, NULL), NMT_EINVAL);

    nmt_category category = nmt_category_get("overflowing");
    nmt_discharge(nmt_charge(category, 1), 1);
    assert_int_equal(nmt_charge(category, SIZE_MAX), NMT_NO_TICKET);
    assert_null(nmt_calloc(category, SIZE_MAX / 2, 4));
    nmt_ticket ticket = nmt_charge(category, 5);
    nmt_discharge(ticket, SIZE_MAX);
    assert_int_equal(stats_of(category).live_bytes, 5);
    assert_int_equal(stats_of(category).total_bytes, 6);
}

static void sizes_are_read_as_people_type_them(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"0", 0},
                {"4096", 4096},
                {"12 bytes", 12},
                {"64m", 64 * MIB},
                {" 64 MiB\r\n", 64 * MIB},
                {"64MB", 64 * MIB},
                {"64Mi", 64 * MIB},
                {"1.5G", 1536 * MIB},
                {".5k", 512},
                {"2 tb", 2ULL << 40}};
    static const char *const bad[] = {"",    "M",   "-1",     "1.5",      "1,5G",
                                      "1e6", "64X", "64 M M", "8388608T", "99999999999999999999"};
    uint64_t bytes;
    for (size_t i = 0; i < NMT_COUNT_OF(good); i++)
        if (!nmt_parse_size(good[i].text, &bytes) || bytes != good[i].bytes)
            fail_msg("misread \"%s\"", good[i].text);
    for (size_t i = 0; i < NMT_COUNT_OF(bad); i++)
        if (nmt_parse_size(bad[i], &bytes))
            fail_msg("accepted \"%s\"", bad[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(a_budget_counts_what_is_live_and_can_be_lifted),
        cmocka_unit_test(a_realloc_needs_room_for_what_it_adds),
        cmocka_unit_test(nested_budgets_agree_with_a_model),
        cmocka_unit_test(committed_bytes_share_the_budget),
        cmocka_unit_test(a_soft_limit_calls_back_at_each_crossing),
        cmocka_unit_test(sizes_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
