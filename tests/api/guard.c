/* Guard mode. The overruns stay within the trailer, so they harm nothing. */
#include "crowd.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

static struct faults {
    _Atomic unsigned count;
    nmt_fault fault;
    nmt_extent block;
} faults;
static nmt_category category;
static void *from_before;

static void note(nmt_fault fault, const nmt_extent *block, void *context)
{
    struct faults *noted = context;
    noted->count++;
    noted->fault = fault;
    noted->block = *block;
}

static void expect_fault(nmt_fault fault, const void *block, size_t bytes)
{
    assert_int_equal(atomic_exchange(&faults.count, 0), 1);
    assert_int_equal(faults.fault, fault);
    assert_int_equal(faults.block.base, (uintptr_t)block);
    assert_int_equal(faults.block.bytes, bytes);
    assert_int_equal(faults.block.category, category);
    assert_int_equal(stats_of(category).live_blocks, 0);
}

static void an_overrun_of_any_kind_of_block_is_found(void **state)
{
    (void)state;
    for (size_t past = 0; past < 16; past += 5) {
        char *blocks[] = {
            nmt_malloc(category, 6),
            nmt_calloc(category, 2, 3),
            nmt_aligned_alloc(category, 256, 6),
            nmt_strdup(category, "fives"),
            nmt_realloc(category, nmt_malloc(category, 100), 6),
        };
        for (size_t i = 0; i < NMT_COUNT_OF(blocks); i++)
            blocks[i][6 + past] = '\0';
        for (size_t i = 1; i < NMT_COUNT_OF(blocks); i++)
            nmt_free(blocks[i]);
        assert_int_equal(atomic_exchange(&faults.count, 0), NMT_COUNT_OF(blocks) - 1);
        nmt_free(nmt_realloc(category, blocks[0], 50));
        expect_fault(NMT_FAULT_OVERRUN, blocks[0], 6);
    }
}

static FRAME void *allocate(size_t bytes, void **caller)
{
    *caller = __builtin_return_address(0);
    void *block = nmt_malloc(category, bytes);
    KEEP_FRAME(0);
    return block;
}

static void a_second_free_is_found_with_the_allocating_stack(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 24, 100000, 80 << 20};
    for (size_t i = 0; i < NMT_COUNT_OF(sizes); i++) {
        void *caller, *frames[2], *block = allocate(sizes[i], &caller);
        nmt_free(block);
        nmt_free(block);
        expect_fault(NMT_FAULT_DOUBLE_FREE, block, sizes[i]);
        assert_int_equal(nmt_ticket_stack(faults.block.ticket, frames, 2), 2);
        assert_ptr_equal(frames[1], caller);
        assert_null(nmt_realloc(category, block, 1));
        expect_fault(NMT_FAULT_DOUBLE_FREE, block, sizes[i]);
    }
}

static void sound_use_is_no_fault(void **state)
{
    (void)state;
    char *text = nmt_realloc(category, from_before, 1000);
    assert_string_equal(text = nmt_realloc(category, text, 7), "before");
    assert_null(nmt_realloc(category, text, SIZE_MAX));
    assert_null(nmt_malloc(category, SIZE_MAX - 3));
    assert_null(nmt_realloc(category, text, 0));
    nmt_free(NULL);
    nmt_free(malloc(10));
    for (int i = 0; i < 1000; i++)
        nmt_free(nmt_malloc(category, 1 << 20));
#ifdef __GLIBC__ /* musl tells nothing of its heap */
#if __GLIBC_MINOR__ < 33
    struct mallinfo heap = mallinfo();
#else
    struct mallinfo2 heap = mallinfo2();
#endif
    assert_true(heap.uordblks + heap.hblkhd < 80 << 20);
#endif
    assert_int_equal(faults.count, 0);
    assert_int_equal(stats_of(category).live_bytes, 0);
}

static struct crowd crowd;

static void churn(unsigned index)
{
    uint64_t seed = index;
    for (int step = 0; step < 1000; step++)
        crowd_step(&crowd, index, &seed);
}

static void racing_threads_are_no_fault(void **state)
{
    (void)state;
    crowd.category = nmt_category_get("crowd");
    run_threads(CROWD_THREADS, churn);
    crowd_check_and_free_all(&crowd);
    assert_int_equal(faults.count, 0);
}

int main(void)
{
    category = nmt_category_get("guarded");
    from_before = nmt_strdup(NMT_ALL, "before");
    nmt_guard_start(note, &faults);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overrun_of_any_kind_of_block_is_found),
        cmocka_unit_test(a_second_free_is_found_with_the_allocating_stack),
        cmocka_unit_test(sound_use_is_no_fault),
        cmocka_unit_test(racing_threads_are_no_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
