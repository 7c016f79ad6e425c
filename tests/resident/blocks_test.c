/* The reader of live blocks, on this process. A pool puts blocks at any address that a test likes.
 */
#include "api/pool.h"
#include "report/live/blocks.h"
#include "report/target.h"

#include <nmt/nmt.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include <cmocka.h>

#define BASE (UINT64_C(1) << 32) /* nothing is mapped there */
#define MIB  (UINT64_C(1) << 20)

struct look {
    struct nmt_snapshot *snapshot;
    struct nmt_pages pages;
    NMT_ARRAY(struct nmt_live_block) blocks;
    bool is_complete;
};

static void take_look(struct look *look)
{
    struct nmt_error error;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    struct nmt_target *target = nmt_target_open(pid, 0, &error);
    assert_non_null(target);
    *look = (struct look){.snapshot = nmt_target_read(target, NMT_READ_DETAIL, &error)};
    nmt_target_close(target);
    assert_non_null(look->snapshot);
    assert_true(nmt_pages_open(&look->pages, getpid()));
    struct nmt_block_reader *reader = nmt_block_reader_open(
        look->snapshot->header_address, NMT_BLOCKS_OF_HEAP_AND_POOLS, &look->pages, &error);
    assert_non_null(reader);
    for (struct nmt_live_block block; nmt_block_reader_next(reader, &block);)
        assert_true(nmt_array_push(&look->blocks, block));
    look->is_complete = nmt_block_reader_is_complete(reader);
    nmt_block_reader_close(reader);
}

static void end_look(struct look *look)
{
    free(look->blocks.at);
    nmt_pages_close(&look->pages);
    nmt_snapshot_destroy(look->snapshot);
}

static void test_every_tier_and_table_comes_in_order(void **state)
{
    (void)state;
    static const struct {
        uint64_t offset, bytes;
    } blocks[] = {
        {0, 0},           {9, 3},
        {16, 16},         {48, 17},
        {80, 253},        {336, 254},
        {1000, 4095},     {8200, 4096},
        {MIB - 32, 3000}, /* its size spills into the next piece */
        {2 * MIB, 40},    {3 * MIB + 1, 5000 * MIB},
        {6000 * MIB, 24},
    };
    const nmt_category pools[] = {nmt_category_get("even"), nmt_category_get("odd")};
    for (size_t i = NMT_COUNT_OF(blocks); i-- > 0;)
        assert_int_equal(
            nmt_pool_record(pools[i % 2], (void *)(BASE + blocks[i].offset), blocks[i].bytes),
            NMT_OK);
    struct look look;
    take_look(&look);
    assert_true(look.is_complete);
    assert_int_equal(look.blocks.count, NMT_COUNT_OF(blocks));
    for (size_t i = 0; i < look.blocks.count; i++) {
        assert_int_equal(look.blocks.at[i].address, BASE + blocks[i].offset);
        assert_int_equal(look.blocks.at[i].bytes, blocks[i].bytes);
    }
    end_look(&look);
    nmt_pool_drop(pools[0]);
    nmt_pool_drop(pools[1]);
}

static void test_a_transients_block_leads_to_its_site(void **state)
{
    (void)state;
    const nmt_category query = nmt_category_open(nmt_category_get("queries"), "query");
    char *block = nmt_malloc(query, 5000);
    /* A block inside counted memory is not one of the heap's. */
    assert_int_equal(nmt_pool_record(nmt_category_get("inner"), block + 64, 100), NMT_OK);
    struct look look;
    take_look(&look);
    assert_int_equal(look.blocks.count, 1);
    NMT_EACH (found, look.blocks) {
        assert_ptr_equal(found->address, block);
        const uint32_t row = nmt_snapshot_origin(look.snapshot, found->ticket).site;
        assert_int_not_equal(row, NMT_NO_ROW);
        const struct nmt_site *site = &look.snapshot->sites.at[row];
        assert_string_equal(look.snapshot->categories.at[site->category].path, "queries");
        assert_int_equal(site->values[NMT_METRIC_LIVE_BYTES], 5000);
    }
    end_look(&look);
    nmt_pool_drop(nmt_category_get("inner"));
    nmt_free(block);
    nmt_category_close(query);
}

static void test_damaged_lists_end(void **state)
{
    (void)state;
    struct look look;
    assert_int_equal(nmt_pool_record(nmt_category_get("damaged"), (void *)BASE, 100), NMT_OK);
    take_look(&look);
    const struct nmt_ledger_header *header = (const void *)look.snapshot->header_address;
    end_look(&look);
    struct nmt_pool_table *pool = *(struct nmt_pool_table **)header->pools_address;
    const uint32_t offset = pool->blocks.newest_piece;
    const uintptr_t(*directory)[NMT_DIRECTORY_COLUMNS] = (const void *)header->directory_address;
    struct nmt_block_piece *piece =
        (void *)(directory[nmt_directory_row(offset)][NMT_TABLE_PRIVATE] + offset);
    pool->older = pool;
    piece->older = offset;
    piece->words = (void *)-4096;
    take_look(&look);
    assert_false(look.is_complete);
    assert_int_equal(look.blocks.count, 0);
    end_look(&look);
}

static int track_in_detail(void **state)
{
    (void)state;
    return nmt_level_set(NMT_LEVEL_DETAIL) != NMT_OK;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_tier_and_table_comes_in_order),
        cmocka_unit_test(test_a_transients_block_leads_to_its_site),
        cmocka_unit_test(test_damaged_lists_end),
    };
    return cmocka_run_group_tests(tests, track_in_detail, NULL);
}
