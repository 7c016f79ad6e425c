#include "heap/blocks.h"
#include "api/lifecycle.h"
#include "support.h"

static struct nmt_block_table table = NMT_EMPTY_BLOCK_TABLE;
static struct nmt_block last_stale;
static unsigned stale_count;

static void note_stale(void *unused, struct nmt_block block)
{
    (void)unused;
    last_stale = block;
    stale_count++;
}

static void put(uintptr_t address, struct nmt_block block)
{
    assert_true(nmt_blocks_put(&table, address, block, note_stale, NULL));
}

static struct nmt_block take(uintptr_t address)
{
    return nmt_blocks_take(&table, address);
}

static bool count_block(void *count, uintptr_t address, struct nmt_block block)
{
    assert_int_equal(nmt_blocks_find(&table, address).bytes, block.bytes);
    ++*(size_t *)count;
    return true;
}

static size_t count_blocks(void)
{
    size_t count = 0;
    nmt_blocks_visit(&table, count_block, &count);
    return count;
}

static void test_tightly_packed_blocks_of_every_size_and_alignment(void **state)
{
    enum { COUNT = 20000 };
    static const uintptr_t bases[] = {16, 0x7f0007ff0000, 0xff00aaaa00000000};
    static const uint64_t most_bytes[] = {2, 17, 40, 260, 600, 8300};
    static const uintptr_t alignments[] = {1, 8, 16, 16};
    static struct {
        uintptr_t address;
        struct nmt_block block;
    } model[COUNT];
    uint64_t random = (uintptr_t)*state;
    for (size_t base = 0; base < NMT_COUNT_OF(bases); base++) {
        uintptr_t end = bases[base];
        for (size_t i = 0; i < COUNT; i++) {
            uintptr_t alignment = alignments[random_below(&random, NMT_COUNT_OF(alignments))];
            uint64_t most = most_bytes[random_below(&random, NMT_COUNT_OF(most_bytes))];
            model[i].address = NMT_ROUND_UP(end, alignment);
            model[i].block.bytes = i % 5000 == 0 ? UINT64_C(5) << 32 : random_below(&random, most);
            model[i].block.ticket = 1 + (nmt_ticket)random_below(&random, 4 * NMT_FIRST_STUB);
            put(model[i].address, model[i].block);
            end = model[i].address + NMT_MAX(model[i].block.bytes, 1);
        }
        assert_int_equal(count_blocks(), COUNT);
        for (size_t n = 0; n < COUNT; n++) {
            size_t i = n * 7919 % COUNT;
            for (uint64_t inside = 1; inside < NMT_MIN(model[i].block.bytes, 70); inside++)
                assert_int_equal(take(model[i].address + inside).ticket, NMT_NO_TICKET);
            struct nmt_block block = take(model[i].address);
            assert_int_equal(block.ticket, model[i].block.ticket);
            assert_int_equal(block.bytes, model[i].block.bytes);
            assert_int_equal(take(model[i].address).ticket, NMT_NO_TICKET);
        }
        assert_int_equal(count_blocks(), 0);
    }
    assert_int_equal(stale_count, 0);
}

static void test_a_block_evicts_the_entry_of_an_unseen_free(void **state)
{
    (void)state;
    static const struct {
        uintptr_t old_address, old_bytes, new_address, new_bytes;
    } cases[] = {
        {0x1000, 40, 0x1000, 50},       {0x1000, 40, 0x1010, 50},  {0x1000, 40, 0x1000, 90000},
        {0x1000, 500, 0x1020, 40},      {0x1020, 40, 0x1000, 500}, {0x7fe0, 500, 0x8000, 40},
        {0x2000, 90000, 0x2100, 70000}, {0x1008, 8, 0x1008, 300},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(cases); i++) {
        stale_count = 0;
        put(cases[i].old_address, (struct nmt_block){cases[i].old_bytes, 1});
        put(cases[i].new_address, (struct nmt_block){cases[i].new_bytes, 2});
        if (stale_count != 1 || last_stale.bytes != cases[i].old_bytes ||
            take(cases[i].new_address).bytes != cases[i].new_bytes || count_blocks() != 0)
            fail_msg("case %zu", i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tightly_packed_blocks_of_every_size_and_alignment),
        cmocka_unit_test(test_a_block_evicts_the_entry_of_an_unseen_free),
    };
    return nmt_start() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
