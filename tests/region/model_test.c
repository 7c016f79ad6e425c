/* The fuzzers' checks, on seeded random input. */
#include "region/player.h"
#include "support.h"

static struct play_counts play_random_traces(bool is_concurrent)
{
    struct play_counts counts = {0};
    unsigned seed = test_seed();
    for (unsigned round = 0; round < (NMT_IS_SANITIZED ? 8 : 40); round++) {
        uint8_t bytes[1500];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (uint8_t)(rand_r(&seed) >> 8);
        play_bytes(bytes, sizeof bytes, is_concurrent, &counts);
    }
    return counts;
}

static void test_one_thread_agrees_with_the_model(void **state)
{
    (void)state;
    assert_true(play_random_traces(false).tallest_tree >= 2);
}

static void test_interleaved_threads_agree_with_the_model(void **state)
{
    (void)state;
    struct play_counts counts = play_random_traces(true);
    assert_true(counts.overtaken_changes > 0 && counts.overtaken_reads > 0);
}

/* The other thread's changes cover the paused one's range, and retire several batches of nodes. */
static void test_an_operation_paused_at_any_call_blocks_nobody(void **state)
{
    (void)state;
    static struct trace trace = {.count = 3};
    const struct step plain = {.reserved_bytes = UNSTATED, .committed_bytes = UNSTATED};
    trace.steps[0] = trace.steps[1] = trace.steps[2] = plain;
    trace.steps[0].bytes = trace.steps[2].bytes = PAGE;
    trace.steps[0].stride = trace.steps[2].stride = 2 * PAGE;
    trace.steps[0].repeat = 12;
    trace.steps[2].repeat = 100;
    trace.steps[2].operation = RESERVE_AND_COMMIT;

    struct step *paused = &trace.steps[1];
    paused->thread = 1;
    paused->offset = 4 * PAGE;
    paused->bytes = 5 * PAGE;
    paused->to = 7 * PAGE;
    for (paused->operation = RESERVE; paused->operation < RESUME; paused->operation++) {
        for (paused->pause = 1;; paused->pause += NMT_IS_SANITIZED ? 7 : 1) {
            struct play_counts counts = {0};
            play(&trace, &counts);
            if (counts.overtaken_changes + counts.overtaken_reads == 0)
                break; /* it makes fewer calls than this */
        }
        assert_true(paused->pause > 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_thread_agrees_with_the_model),
        cmocka_unit_test(test_interleaved_threads_agree_with_the_model),
        cmocka_unit_test(test_an_operation_paused_at_any_call_blocks_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
