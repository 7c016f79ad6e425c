/* What an address belongs to, and the listing of live blocks. */
#include "core/support.h"

static const char *const unmapped = (const char *)0x123400000000;

static nmt_extent expect_extent(const char *address, nmt_extent_kind kind, const void *base,
                                uint64_t bytes)
{
    nmt_extent extent;
    assert_int_equal(nmt_address_find(address, &extent), NMT_OK);
    assert_int_equal(extent.kind, kind);
    assert_int_equal(extent.base, (uintptr_t)base);
    assert_int_equal(extent.bytes, bytes);
    return extent;
}

static void expect_nothing(const void *address)
{
    nmt_extent extent;
    assert_int_equal(nmt_address_find(address, &extent), NMT_ENOENT);
}

static void every_byte_of_a_block_finds_it(void **state)
{
    (void)state;
    static const size_t sizes[] = {1, 16, 17, 253, 254, 4000, 4095, 4096, 100000, 50 << 20};
    nmt_category category = nmt_category_get("found");
    for (size_t i = 0; i < NMT_COUNT_OF(sizes); i++) {
        size_t bytes = sizes[i];
        char *block = nmt_malloc(category, bytes);
        assert_int_equal(nmt_block_bytes(block), bytes);
        for (size_t part = 0; part <= 4; part++) {
            const char *address = block + (bytes - 1) * part / 4;
            assert_int_equal(expect_extent(address, NMT_EXTENT_BLOCK, block, bytes).category,
                             category);
        }
        expect_nothing(block - 1);
        expect_nothing(block + bytes);
        nmt_free(block);
        expect_nothing(block);
    }
    expect_nothing(NULL);
    expect_nothing((void *)UINTPTR_MAX);
    assert_int_equal(nmt_address_find(NULL, NULL), NMT_EINVAL);
}

static void pool_blocks_are_found_at_any_alignment_and_size(void **state)
{
    (void)state;
    nmt_category pool = nmt_category_get("packed");
    const char *block = unmapped;
    uint64_t seed = 3;
    for (int i = 0; i < 300; i++) {
        uint64_t bytes = 1 + random_below(&seed, UINT64_C(2) << random_below(&seed, 37));
        nmt_pool_record(pool, block, bytes);
        const char *inside = block + random_below(&seed, bytes);
        assert_int_equal(expect_extent(inside, NMT_EXTENT_POOL_BLOCK, block, bytes).pool, pool);
        expect_nothing(block + bytes);
        uint64_t alignment = UINT64_C(1) << random_below(&seed, 6);
        block += NMT_ROUND_UP(bytes, alignment);
    }
    nmt_pool_drop(pool);
}

static void the_innermost_thing_wins(void **state)
{
    (void)state;
    nmt_category category = nmt_category_get("nested");
    nmt_region_reserve(category, unmapped, 1 << 20);
    nmt_region_commit(unmapped, 65536);
    nmt_pool_record(category, unmapped + 100, 50);
    nmt_thread_stack stack;
    nmt_thread_stack_record(category, unmapped + 8192, 8192, NMT_STACK_REGION, &stack);

    expect_extent(unmapped + 99, NMT_EXTENT_COMMITTED, unmapped, 65536);
    expect_extent(unmapped + 149, NMT_EXTENT_POOL_BLOCK, unmapped + 100, 50);
    expect_extent(unmapped + 9000, NMT_EXTENT_THREAD_STACK, unmapped + 8192, 8192);
    expect_extent(unmapped + 65536, NMT_EXTENT_RESERVED, unmapped + 65536, (1 << 20) - 65536);
    nmt_thread_stack_delete(stack);
    nmt_pool_drop(category);
    nmt_region_release(unmapped, 1 << 20);
}

enum { MOST_FRAMES = 64 };

static FRAME void expect_stack_at_depth(unsigned depth)
{
    if (depth > 0) {
        expect_stack_at_depth(depth - 1);
        KEEP_FRAME(0);
        return;
    }
    void *captured[MOST_FRAMES], *stored[MOST_FRAMES];
    size_t count = nmt_stack_capture(captured, MOST_FRAMES, 0);
    char *block = nmt_malloc(NMT_ALL, 8);
    nmt_ticket ticket = expect_extent(block, NMT_EXTENT_BLOCK, block, 8).ticket;
    assert_int_equal(nmt_ticket_stack(ticket, stored, MOST_FRAMES), count);
    assert_memory_equal(stored + 1, captured + 1, (count - 1) * sizeof *stored);
    nmt_free(block);
}

static void a_ticket_gives_back_its_stack(void **state)
{
    (void)state;
    nmt_level_set(NMT_LEVEL_DETAIL);
    for (unsigned depth = 0; depth < 20; depth++)
        expect_stack_at_depth(depth * 7 % 20);
    void *frame;
    assert_int_equal(nmt_ticket_stack(NMT_NO_TICKET, &frame, 1), 0);
    assert_int_equal(nmt_ticket_stack(4000000, &frame, 1), 0);
}

static bool free_and_sum(const nmt_extent *block, void *sum)
{
    *(uint64_t *)sum += block->bytes;
    if (block->kind == NMT_EXTENT_BLOCK)
        nmt_free((void *)(uintptr_t)block->base);
    else
        nmt_pool_forget(block->pool, (void *)(uintptr_t)block->base);
    return true;
}

static bool count_one(const nmt_extent *block, void *count)
{
    (void)block;
    ++*(uint64_t *)count;
    return false;
}

static void a_listing_holds_the_category_and_its_descendants(void **state)
{
    (void)state;
    nmt_category listed = nmt_category_get("listed"), child = nmt_category_get("listed/child");
    void *other = nmt_malloc(nmt_category_get("listed too"), 7);
    for (size_t bytes = 1; bytes <= 1000; bytes++)
        nmt_malloc(bytes % 2 ? listed : child, bytes * 10);
    nmt_pool_record(child, unmapped, 3);

    uint64_t count = 0, sum = 0;
    nmt_category_blocks(listed, count_one, &count);
    assert_int_equal(count, 1);
    assert_int_equal(nmt_category_blocks(listed, free_and_sum, &sum), NMT_OK);
    assert_int_equal(sum, 5005003);
    assert_int_equal(stats_of(listed).live_blocks, 0);
    assert_int_equal(nmt_category_blocks(listed, NULL, NULL), NMT_EINVAL);
    assert_int_equal(nmt_category_blocks(NMT_NO_CATEGORY, count_one, NULL), NMT_EINVAL);
    nmt_free(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_of_a_block_finds_it),
        cmocka_unit_test(pool_blocks_are_found_at_any_alignment_and_size),
        cmocka_unit_test(the_innermost_thing_wins),
        cmocka_unit_test(a_ticket_gives_back_its_stack),
        cmocka_unit_test(a_listing_holds_the_category_and_its_descendants),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
