/* With NMT_DISABLE, blocks of every alignment share nmt_realloc() and nmt_free() with malloc()'s.
 */
#include <nmt/nmt.h>

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void aligned_blocks_are_resized_and_freed_like_any_other(void **state)
{
    (void)state;
    static const char text[] = "longer than the least alignment of an aligned block";
    for (size_t alignment = 1; alignment <= 1 << 20; alignment *= 2) {
        char *block = nmt_aligned_alloc(NMT_ALL, alignment, sizeof text);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % alignment, 0);
        memcpy(block, text, sizeof text);
        assert_string_equal(block = nmt_realloc(NMT_ALL, block, 100000), text);
        free(block);
        block = memcpy(nmt_aligned_alloc(NMT_ALL, alignment, sizeof text), text, sizeof text);
        assert_memory_equal(block = nmt_realloc(NMT_ALL, block, 5), text, 5);
        nmt_free(block);
        nmt_free(nmt_aligned_alloc(NMT_ALL, alignment, 0));
    }
    assert_null(nmt_aligned_alloc(NMT_ALL, 0, 1));
    assert_null(nmt_aligned_alloc(NMT_ALL, 48, 1));
    nmt_free(NULL);
}

/* Plain blocks come to lie where aligned ones were. Each holds its own address. */
static void plain_and_aligned_blocks_take_turns(void **state)
{
    (void)state;
    enum { SLOTS = 500 };
    static void **slots[SLOTS];
    for (unsigned step = 0; step < 200000; step++) {
        void ***slot = &slots[rand() % SLOTS];
        const size_t bytes = sizeof **slot + (size_t)rand() % 200;
        assert_true(*slot == NULL || **slot == *slot);
        nmt_free(*slot);
        *slot = rand() % 2 ? malloc(bytes) : nmt_aligned_alloc(NMT_ALL, 32U << rand() % 4, bytes);
        **slot = *slot;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aligned_blocks_are_resized_and_freed_like_any_other),
        cmocka_unit_test(plain_and_aligned_blocks_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
