/* The registered ranges of generated code, against a plain list. */
#include <nmt/code.h>

#include "ledger/table.h"
#include "stack/generated_code.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum { RANGES = 48, SPACE_BYTES = 1 << 20, THREADS = 4 };

struct model {
    uintptr_t base;
    unsigned seed;
    struct range {
        uintptr_t start, bytes; /* no bytes if it is not registered */
        uint32_t code;
    } ranges[RANGES];
    size_t overlaps, mistakes;
};

static uintptr_t pick(struct model *model, uintptr_t count)
{
    return (uintptr_t)rand_r(&model->seed) % count;
}

static void place(struct model *model, struct range *placed, struct range range)
{
    placed->bytes = 0;
    for (struct range *other = model->ranges; other < model->ranges + RANGES; other++) {
        if (other->bytes != 0 && other->start < range.start + range.bytes &&
            range.start < other->start + other->bytes) {
            other->bytes = 0;
            model->overlaps++;
        }
    }
    *placed = range;
}

static void check(struct model *model, uintptr_t address)
{
    uint32_t expected = 0;
    for (const struct range *range = model->ranges; range < model->ranges + RANGES; range++)
        expected = address - range->start < range->bytes ? range->code : expected;
    model->mistakes += nmt_named_code_at(address) != expected;
}

static void change(struct model *model, struct range *range)
{
    uintptr_t start = model->base + pick(model, SPACE_BYTES);
    char name[32];
    snprintf(name, sizeof name, "f%td", range - model->ranges);
    nmt_status status;
    if (range->bytes == 0) {
        uintptr_t bytes = ((uintptr_t)1 << pick(model, 17)) + pick(model, 2);
        status = nmt_code_register((void *)start, bytes, name);
        place(model, range, (struct range){start, bytes, nmt_named_code_at(start)});
        model->mistakes += range->code == 0;
    } else if (pick(model, 2)) {
        status = nmt_code_move((void *)range->start, (void *)start);
        place(model, range, (struct range){start, range->bytes, range->code});
    } else {
        status = nmt_code_drop((void *)range->start);
        range->bytes = 0;
    }
    model->mistakes += status != NMT_OK;
}

static void *play(void *argument)
{
    struct model *model = argument;
    for (int step = 0; step < 20000; step++) {
        struct range *range = &model->ranges[pick(model, RANGES)], before = *range;
        change(model, range);
        if (before.bytes != 0)
            check(model, before.start);
        check(model, range->start - 1);
        check(model, range->start + range->bytes - 1);
        check(model, range->start + range->bytes);
        check(model, model->base + pick(model, SPACE_BYTES));
    }
    return NULL;
}

/* The threads' spaces are apart, but share the coarser granules. */
static void test_ranges_match_a_model_on_each_thread(void **state)
{
    (void)state;
    static struct model models[THREADS];
    pthread_t threads[THREADS];
    unsigned seed = (unsigned)strtoul(getenv("NMT_TEST_SEED") ?: "1", NULL, 10);
    for (unsigned i = 0; i < THREADS; i++) {
        models[i] = (struct model){.base = 4096 + i * (SPACE_BYTES + (1 << 17)), .seed = seed + i};
        assert_int_equal(pthread_create(&threads[i], NULL, play, &models[i]), 0);
    }
    for (unsigned i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(models[i].mistakes, 0);
        assert_true(models[i].overlaps > 100);
    }
}

static void test_replacing_code_for_ever_takes_no_more_room(void **state)
{
    (void)state;
    const char *start = (const char *)(UINT64_C(1) << 40);
    uint32_t used_bytes = 0;
    for (int i = 0; i < 10000; i++) {
        assert_int_equal(nmt_code_register(start, 100, "again"), NMT_OK);
        assert_int_equal(nmt_code_move(start, start + 50), NMT_OK);
        used_bytes = i == 0 ? nmt_table_used_bytes(NMT_TABLE_PRIVATE) : used_bytes;
    }
    assert_int_equal(nmt_table_used_bytes(NMT_TABLE_PRIVATE), used_bytes);
}

static void test_bad_calls_change_nothing(void **state)
{
    (void)state;
    const char *start = (const char *)(UINT64_C(1) << 41), *top = (const char *)(UINTPTR_MAX - 9);
    assert_int_equal(nmt_code_register(start, NMT_MAX_CODE_BYTES, "largest"), NMT_OK);
    assert_int_equal(nmt_code_register(start, NMT_MAX_CODE_BYTES + 1, "f"), NMT_EINVAL);
    assert_int_equal(nmt_code_register(start, 0, "f"), NMT_EINVAL);
    assert_int_equal(nmt_code_register(start, 1, ""), NMT_EINVAL);
    assert_int_equal(nmt_code_register(start, 1, NULL), NMT_EINVAL);
    assert_int_equal(nmt_code_register(top, 20, "f"), NMT_EINVAL);
    assert_int_equal(nmt_code_move(start, top), NMT_EINVAL);
    assert_int_equal(nmt_code_move(start + 1, start), NMT_ENOENT);
    assert_int_equal(nmt_code_drop(start + 1), NMT_ENOENT);
    assert_int_not_equal(nmt_named_code_at((uintptr_t)start + NMT_MAX_CODE_BYTES - 1), 0);
    assert_int_equal(nmt_code_drop(start), NMT_OK);
    assert_int_equal(nmt_code_drop(start), NMT_ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ranges_match_a_model_on_each_thread),
        cmocka_unit_test(test_replacing_code_for_ever_takes_no_more_room),
        cmocka_unit_test(test_bad_calls_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
