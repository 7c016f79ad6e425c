/* Finding a module by address: the table over a list of the test's own, and the real loader. */
#include "base/compiler.h"
#include "os/module_table.h"
#include "support.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

enum { RANGES = 1000, SPACING = 100, LOOKERS = 5 };

/* Range i starts at (i + 1) * SPACING. The odd ones exist only in odd versions. */
static _Atomic uint64_t version;
static _Atomic unsigned visits, overtaken_visits, wrong_answers;
static void (*during_visit)(void);

static uint64_t current_version(void)
{
    return version;
}

static bool visit_ranges(nmt_module_visitor *visit, void *context)
{
    const uint64_t seen = version;
    visits++;
    for (uintptr_t step = 0; step < RANGES; step++) {
        const uintptr_t i = step * 7 % RANGES, start = (i + 1) * SPACING;
        if (i % 2 == 0 || seen % 2 != 0)
            visit(context, (struct nmt_range){start, start + SPACING / 2}, (const void *)start);
        if (step == RANGES / 2 && during_visit != NULL)
            during_visit();
    }
    overtaken_visits += version != seen;
    return true;
}

static uintptr_t find(uintptr_t address)
{
    static const struct nmt_module_list list = {current_version, visit_ranges};
    return (uintptr_t)nmt_module_table_find(&list, address);
}

/* The process's own list may be in the same table, under a version that this one never reaches. */
static void start_version(bool with_odd_ranges)
{
    version = (NMT_MAX(version, 1 << 20) | 1) + 1 + with_odd_ranges;
}

static void test_each_address_is_answered_from_one_visit(void **state)
{
    (void)state;
    for (int with_odd = 0; with_odd < 2; with_odd++) {
        start_version(with_odd);
        visits = 0;
        for (uintptr_t address = 0; address < (RANGES + 2) * SPACING; address++) {
            const uintptr_t i = address / SPACING - 1;
            const bool is_inside =
                i < RANGES && address % SPACING < SPACING / 2 && (with_odd || i % 2 == 0);
            assert_int_equal(find(address), is_inside ? (i + 1) * SPACING : 0);
        }
        assert_int_equal(visits, 1);
    }
}

static void interrupt(void)
{
    if (visits < 10)
        assert_int_equal(find(SPACING), SPACING);
}

static void test_a_lookup_inside_more_writers_than_copies_is_answered(void **state)
{
    (void)state;
    start_version(false);
    visits = 0;
    during_visit = interrupt;
    assert_int_equal(find(3 * SPACING), 3 * SPACING);
    during_visit = NULL;
    assert_int_equal(visits, 10);
}

static void yield(void)
{
    sched_yield();
}

static void look_and_change(unsigned index)
{
    uint64_t random = index;
    for (unsigned i = 0; i < 100000 || overtaken_visits < 20; i++) {
        const uintptr_t start = (2 * random_below(&random, RANGES / 2) + 1) * SPACING;
        wrong_answers += find(start + 1) != start || find(start - 1) != 0;
        if (i % 1000 == 0)
            version++;
    }
}

static void test_lasting_ranges_are_found_while_others_change(void **state)
{
    (void)state;
    overtaken_visits = 0;
    during_visit = yield;
    run_threads(LOOKERS, look_and_change);
    during_visit = NULL;
    assert_int_equal(wrong_answers, 0);
}

static void *load(unsigned number, uintptr_t *function)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/module-%u" MODULE_SUFFIX, MODULE_FOLDER, number);
    void *handle = dlopen(path, RTLD_NOW);
    *function = handle != NULL ? (uintptr_t)dlsym(handle, "module_function") : 0;
    return handle;
}

static bool is_in_module(uintptr_t function, unsigned number)
{
    struct nmt_os_module module;
    return nmt_os_find_module(function, &module) && module.unwind_index != NULL &&
           module.code_start <= function && function < module.code_end &&
           module.name[strlen(module.name) - strlen("0" MODULE_SUFFIX)] == (char)('0' + number);
}

static void test_modules_come_and_go(void **state)
{
    (void)state;
    struct nmt_os_module module;
    assert_true(nmt_os_find_module((uintptr_t)load, &module));
    assert_true(nmt_os_module_is_permanent(&module));
    assert_false(nmt_os_find_module((uintptr_t)__builtin_frame_address(0), &module));
    for (unsigned number = 0; number < MODULE_COUNT; number++) {
        uintptr_t function;
        void *handle = load(number, &function);
        assert_true(is_in_module(function, number));
        assert_int_equal(dlclose(handle), 0);
        /* musl never unloads. */
        assert_int_equal(nmt_os_find_module(function, &module), is_loaded((void *)function));
    }
}

/* Some loaders have a hole between their segments, which a small module then fills. */
static void test_the_loader_is_found_around_other_modules(void **state)
{
    (void)state;
    struct nmt_os_module loader, found;
    assert_true(nmt_os_find_module(nmt_os_loader_address(), &loader));
    uintptr_t function;
    void *handle = load(0, &function);
    assert_true(is_in_module(function, 0));
    assert_true(nmt_os_find_module(loader.end - 1, &found));
    assert_ptr_equal(found.handle, loader.handle);
    assert_int_equal(dlclose(handle), 0);
}

static _Atomic unsigned unloads, overtaken_lookups;

/* Each thread has a module of its own, so its place in the list keeps changing. */
static void load_and_look(unsigned number)
{
    for (unsigned round = 0; round < 200 || overtaken_lookups < 5; round++) {
        uintptr_t function;
        void *handle = load(number, &function);
        for (unsigned i = 0; i < 50 || (i < 100000 && overtaken_lookups < 5); i++) {
            const unsigned unloads_before = unloads;
            wrong_answers += !is_in_module(function, number);
            overtaken_lookups += unloads != unloads_before;
        }
        dlclose(handle);
        unloads++;
    }
}

static void test_a_module_is_found_while_others_are_unloaded(void **state)
{
    (void)state;
    run_threads(MODULE_COUNT, load_and_look);
    assert_int_equal(wrong_answers, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_address_is_answered_from_one_visit),
        cmocka_unit_test(test_a_lookup_inside_more_writers_than_copies_is_answered),
        cmocka_unit_test(test_lasting_ranges_are_found_while_others_change),
        cmocka_unit_test(test_modules_come_and_go),
        cmocka_unit_test(test_the_loader_is_found_around_other_modules),
        cmocka_unit_test(test_a_module_is_found_while_others_are_unloaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
