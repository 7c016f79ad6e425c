#include "garbage_stacks.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

static void test_reuse_never_changes_a_stack_and_nothing_faults(void **state)
{
    (void)state;
    unsigned seed = (unsigned)strtoul(getenv("NMT_TEST_SEED") ?: "1", NULL, 10);
    struct garbage_results results = {0};
    for (int round = 0; round < 500; round++) {
        uint8_t script[2048];
        for (size_t i = 0; i < sizeof script; i++)
            script[i] = (uint8_t)(rand_r(&seed) >> 8);
        walk_garbage(script, sizeof script, &results);
        if (results.disagreements != 0)
            fail_msg("round %d", round);
    }
    print_message("%zu walks, %zu long, %zu fit\n", results.walks, results.long_walks,
                  results.fits);
    assert_true(results.fits > results.walks / 100);
    assert_true(results.long_walks > results.walks / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reuse_never_changes_a_stack_and_nothing_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
