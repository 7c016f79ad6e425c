#include "heap/heap.h"
#include "stack/site.h"
#include "support.h"

static void store_code(void *codes, uint32_t position, uint32_t code)
{
    ((uint32_t *)codes)[position] = code;
}

static size_t codes_of(nmt_ticket ticket, uint32_t codes[NMT_MAX_DEPTH])
{
    const union nmt_site_facts *site = &nmt_site_record(ticket)->facts;
    nmt_frames_visit(site->stack, site->depth, store_code, codes);
    return site->depth;
}

/* The frames above the innermost must spell the last levels of path, in two codes. */
static void assert_spells(nmt_ticket ticket, uint64_t path, unsigned levels)
{
    static uint32_t code_of_bit[2];
    uint32_t codes[NMT_MAX_DEPTH] = {0};
    size_t depth = codes_of(ticket, codes);
    assert_in_range(depth, NMT_MIN(levels + 2, 128), 128);
    for (unsigned frame = 1; frame <= levels && frame < depth; frame++) {
        unsigned level = levels - frame, bit = level < 64 ? path >> level & 1 : 0;
        if (code_of_bit[bit] == 0)
            code_of_bit[bit] = codes[frame];
        assert_int_equal(codes[frame], code_of_bit[bit]);
    }
    assert_int_not_equal(code_of_bit[0], code_of_bit[1]);
}

static void test_each_stack_has_one_site_that_holds_its_frames(void **state)
{
    enum { LEVELS = 15, PATHS = 1 << LEVELS };
    static nmt_ticket tickets[PATHS];
    uint64_t random = (uintptr_t)*state;
    for (int i = 0; i < 3 * PATHS; i++) {
        uint64_t path = random_below(&random, PATHS);
        nmt_ticket ticket = charge_along(path, LEVELS, NMT_ALL, path);
        assert_spells(ticket, path, LEVELS);
        assert_int_equal(nmt_site_record(ticket)->facts.end, NMT_STACK_WHOLE);
        if (tickets[path] != NMT_NO_TICKET)
            assert_int_equal(ticket, tickets[path]);
        tickets[path] = ticket;
    }
    for (uint64_t path = 0; path < PATHS; path++) {
        if (tickets[path] != NMT_NO_TICKET) {
            struct nmt_sum sum = sum_of_site(tickets[path], NULL);
            assert_int_equal(sum.allocated_bytes, sum.allocated_blocks * path);
        }
    }
}

static void test_a_cut_stack_is_known_by_its_innermost_frames_alone(void **state)
{
    uint64_t random = (uintptr_t)*state;
    nmt_ticket all_zeros = NMT_NO_TICKET;
    for (int i = 0, levels = 200; i < 20000; i++) {
        levels += (int)random_below(&random, 41) - 20;
        levels = levels < 0 || levels > 900 ? 150 : levels;
        uint64_t path = random_below(&random, 4) << random_below(&random, 60);
        nmt_ticket ticket = charge_along(path, (unsigned)levels, NMT_ALL, 1);
        assert_spells(ticket, path, (unsigned)levels);
        if (levels >= 64 + 128) {
            assert_int_equal(nmt_site_record(ticket)->facts.end, NMT_STACK_CUT);
            all_zeros = all_zeros != NMT_NO_TICKET ? all_zeros : ticket;
            assert_int_equal(ticket, all_zeros);
        }
    }
    assert_int_not_equal(all_zeros, NMT_NO_TICKET);
}

static void test_a_site_outgrows_its_narrow_tally(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 16000, 1 << 30, (size_t)1 << 31, (size_t)1 << 40};
    for (uint64_t path = 0; path < NMT_COUNT_OF(sizes); path++) {
        const uint64_t bytes = sizes[path], count = bytes <= 16000 ? 300000 : 5;
        nmt_ticket ticket = NMT_NO_TICKET;
        for (uint64_t i = 0; i < count; i++) {
            ticket = charge_along(path, 3, NMT_ALL, bytes);
            if (i % 4 != 1)
                nmt_discharge(ticket, bytes);
        }
        unsigned tallies;
        struct nmt_sum sum = sum_of_site(ticket, &tallies);
        assert_int_equal(tallies, bytes == 0 ? 1 : 2);
        assert_int_equal(sum.allocated_blocks, count);
        assert_int_equal(sum.allocated_bytes, count * bytes);
        assert_int_equal(sum.freed_blocks, count - (count + 2) / 4);
        assert_int_equal(sum.freed_bytes, sum.freed_blocks * bytes);
    }
}

static FRAME nmt_ticket make_temporaries(int count)
{
    nmt_ticket ticket = NMT_NO_TICKET;
    for (int i = 0; i < count; i++) {
        void *block = nmt_malloc(NMT_ALL, 4000);
        ticket = nmt_blocks_find(&nmt_heap_blocks, (uintptr_t)block).ticket;
        nmt_free(block);
    }
    return ticket;
}

static void test_a_cell_that_is_full_of_temporaries_is_replaced(void **state)
{
    (void)state;
    enum { EACH = 50000, ROOM = 10 };
    const uint64_t most = INT64_MAX >> NMT_CELL_TEMPORARIES_SHIFT;
    uint64_t expected = 2 * EACH;
    nmt_ticket ticket = NMT_NO_TICKET;
    for (volatile int round = 0; round < 2; round++) {
        ticket = make_temporaries(EACH);
        NMT_EACH_RECORD (struct nmt_cell, cell, NMT_TABLE_CELLS) {
            if (round == 0 && cell->ticket == ticket) {
                const uint64_t more = most - ROOM - nmt_cell_temporaries(cell);
                cell->facts.word += more << NMT_CELL_TEMPORARIES_SHIFT;
                expected += more;
            }
        }
    }
    uint64_t counted = nmt_site_temporaries(nmt_site_record(ticket));
    NMT_EACH_RECORD (struct nmt_cell, cell, NMT_TABLE_CELLS)
        counted += cell->ticket == ticket ? nmt_cell_temporaries(cell) : 0;
    assert_int_equal(counted, expected);
    unsigned tallies;
    assert_int_equal(sum_of_site(ticket, &tallies).freed_bytes, 2 * EACH * 4000);
    assert_int_equal(tallies, 3);
}

static FRAME size_t capture_here(void **frames, size_t count, size_t skip, void **caller)
{
    *caller = __builtin_return_address(0);
    size_t stored = nmt_stack_capture(frames, count, skip);
    KEEP_FRAME(0);
    return stored;
}

static void test_capture_skips_counts_and_zeroes(void **state)
{
    (void)state;
    void *whole[64], *part[3], *caller;
    for (size_t i = 0; i < NMT_COUNT_OF(whole); i++)
        whole[i] = whole;
    size_t depth = capture_here(whole, NMT_COUNT_OF(whole), 0, &caller);
    assert_in_range(depth, 5, NMT_COUNT_OF(whole) - 1);
    assert_ptr_equal(whole[1], caller);
    for (size_t i = depth; i < NMT_COUNT_OF(whole); i++)
        assert_null(whole[i]);

    assert_int_equal(capture_here(part, 3, 2, &caller), 3);
    assert_memory_equal(part, whole + 2, sizeof part);
    assert_int_equal(capture_here(part, 3, depth - 1, &caller), 1);
    assert_int_equal(capture_here(part, 3, SIZE_MAX, &caller), 0);
    assert_null(part[0]);
    assert_int_equal(capture_here(NULL, 3, 0, &caller), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_stack_has_one_site_that_holds_its_frames),
        cmocka_unit_test(test_a_cut_stack_is_known_by_its_innermost_frames_alone),
        cmocka_unit_test(test_a_site_outgrows_its_narrow_tally),
        cmocka_unit_test(test_a_cell_that_is_full_of_temporaries_is_replaced),
        cmocka_unit_test(test_capture_skips_counts_and_zeroes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
