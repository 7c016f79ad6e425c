/* An allocator of the program's own, which also shows what reaches it. */
#include "core/support.h"

#include <errno.h>
#include <string.h>

static _Alignas(4096) char memory[8 << 20];
static size_t used_bytes, requests, frees;

/* Its blocks lie 16 bytes apart, closer than malloc()'s. */
static void *allocate(size_t bytes)
{
    requests++;
    if (bytes > sizeof memory - used_bytes)
        return NULL;
    used_bytes += NMT_ROUND_UP(bytes, 16);
    return memory + used_bytes - NMT_ROUND_UP(bytes, 16);
}

static void *allocate_zeroed(size_t count, size_t bytes_each)
{
    return allocate(count * bytes_each);
}

static int allocate_aligned(void **block, size_t alignment, size_t bytes)
{
    used_bytes = NMT_ROUND_UP(used_bytes, alignment);
    return (*block = allocate(bytes)) != NULL ? 0 : ENOMEM;
}

static void *reallocate(void *block, size_t bytes)
{
    void *moved = allocate(bytes);
    return moved != NULL && block != NULL ? memmove(moved, block, bytes) : moved;
}

static void deallocate(void *block)
{
    frees += block != NULL;
}

static void every_call_goes_to_it(void **state)
{
    (void)state;
    nmt_allocator_functions functions = {allocate, allocate_zeroed, allocate_aligned, reallocate,
                                         NULL};
    assert_int_equal(nmt_allocator_set(&functions), NMT_EINVAL);
    functions.deallocate = deallocate;
    assert_int_equal(nmt_allocator_set(&functions), NMT_OK);
    assert_int_equal(nmt_allocator_set(&functions), NMT_EBUSY);
    char *blocks[] = {nmt_malloc(NMT_ALL, 1),
                      nmt_malloc(NMT_ALL, 2),
                      nmt_calloc(NMT_ALL, 2, 2),
                      nmt_aligned_alloc(NMT_ALL, 64, 8),
                      nmt_strdup(NMT_ALL, "fifteen letters"),
                      nmt_realloc(NMT_ALL, nmt_malloc(NMT_ALL, 3), 32)};
    assert_int_equal(stats_of(NMT_ALL).live_bytes, 63);
    for (size_t i = 0; i < NMT_COUNT_OF(blocks); i++) {
        assert_in_range(blocks[i] - memory, 0, used_bytes);
        nmt_free(blocks[i]);
    }
    assert_int_equal(frees, NMT_COUNT_OF(blocks));
    assert_int_equal(stats_of(NMT_ALL).live_bytes, 0);
}

static void *request(unsigned form, nmt_category category, size_t bytes)
{
    switch (form) {
    case 0:
        return nmt_calloc(category, 1, bytes);
    case 1:
        return nmt_aligned_alloc(category, 16, bytes);
    case 2:
        return nmt_realloc(category, NULL, bytes);
    default:
        return nmt_malloc(category, bytes);
    }
}

static void fill_to_the_limit(nmt_category limited, nmt_category category, uint64_t *seed)
{
    nmt_free(nmt_malloc(category, 64));
    nmt_budget_set_hard(limited, 1 << 20);
    for (int refused = 0; refused < 200;) {
        const size_t before = requests;
        const size_t bytes = 1 + random_below(seed, random_below(seed, 50) ? 500 : 100000);
        const bool is_granted = request((unsigned)random_below(seed, 8), category, bytes) != NULL;
        assert_int_equal(requests - before, is_granted);
        refused += !is_granted;
    }
    assert_in_range(stats_of(limited).live_bytes, (1 << 20) - 500, 1 << 20);
}

static void it_never_sees_a_refused_request(void **state)
{
    (void)state;
    uint64_t seed = 1;
    fill_to_the_limit(nmt_category_get("a"), nmt_category_get("a/b/c"), &seed);
    nmt_category query = nmt_category_open(NMT_ALL, "query");
    fill_to_the_limit(query, query, &seed);
    nmt_category tenant = nmt_category_get("tenant");
    nmt_scope_swap(nmt_category_open(tenant, "query"));
    fill_to_the_limit(tenant, NMT_SCOPE_CATEGORY, &seed);
    nmt_scope_swap(NMT_ALL);
}

static void its_failure_takes_nothing_from_a_budget(void **state)
{
    (void)state;
    nmt_category query = nmt_category_open(NMT_ALL, "query");
    nmt_budget_set_hard(query, sizeof memory);
    assert_null(nmt_malloc(query, sizeof memory));
    assert_int_equal(nmt_budget_last_refusal(&(nmt_refusal){0}), NMT_ENOENT);
    assert_int_equal(stats_of(query).peak_bytes, 0);
    assert_int_not_equal(nmt_charge(query, sizeof memory), NMT_NO_TICKET);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_goes_to_it),
        cmocka_unit_test(it_never_sees_a_refused_request),
        cmocka_unit_test(its_failure_takes_nothing_from_a_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
