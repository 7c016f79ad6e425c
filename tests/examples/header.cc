// The part of nmt.hpp that needs only C++17.
#include <map>
#include <memory>
#include <stdexcept>
#include <vector>

#include "support.h"

namespace
{

template <class T> using vector = std::vector<T, nmt::allocator<T>>;

nmt::unique_category fresh()
{
    return {NMT_ALL, "test"};
}

bool is_open(nmt_category category)
{
    return nmt_category_path(category) != nullptr;
}

bool is_aligned(const void *block, size_t alignment)
{
    return reinterpret_cast<uintptr_t>(block) % alignment == 0;
}

void test_scopes_nest_and_unwind(void **)
{
    const auto outer = fresh(), inner = fresh();
    {
        nmt::scope in_outer(outer.get());
        assert_true(throws<std::runtime_error>([&] {
            nmt::scope in_inner(inner.get());
            assert_int_equal(nmt_scope_category(), inner.get());
            throw std::runtime_error("leaves the scope");
        }));
        assert_int_equal(nmt_scope_category(), outer.get());
    }
    assert_int_equal(nmt_scope_category(), NMT_ALL);
}

void test_a_category_closes_with_its_last_owner(void **)
{
    auto owner = fresh();
    const nmt_category replaced = owner.get();
    nmt_category moved;
    {
        auto first = fresh();
        moved = first.get();
        auto second = std::move(first);
        owner = std::move(second);
        assert_false(is_open(replaced));
    }
    auto &same = owner;
    owner = std::move(same);
    assert_int_equal(owner.get(), moved);
    assert_true(is_open(moved));
    owner = {};
    assert_false(is_open(moved));

    assert_int_equal(nmt_category_close(fresh().release()), NMT_OK);
    assert_int_equal(nmt::unique_category(moved, "orphan").get(), NMT_NO_CATEGORY);
}

void test_an_exempt_section_passes_a_budget_until_it_ends(void **)
{
    const auto category = fresh();
    nmt_budget_set_hard(category.get(), 10);
    vector<char> text{nmt::allocator<char>(category.get())};
    {
        nmt::exempt_section outer;
        {
            nmt::exempt_section inner;
        }
        text.reserve(100);
    }
    assert_true(throws<std::bad_alloc>([&] { text.reserve(200); }));
    assert_int_equal(live_bytes(category.get()), 100);
    nmt_refusal refusal;
    assert_int_equal(nmt_budget_last_refusal(&refusal), NMT_OK);
    assert_int_equal(refusal.category, category.get());
}

void test_the_default_is_the_scope_of_each_allocation(void **)
{
    const auto category = fresh();
    nmt::memory_resource resource;
    vector<char> plain;
    std::pmr::vector<char> polymorphic(&resource);
    nmt::scope inside(category.get());
    plain.reserve(100);
    polymorphic.reserve(20);
    assert_int_equal(live_bytes(category.get()), 120);
}

void test_over_aligned_types(void **)
{
    struct alignas(4096) page {
        char first;
    };
    const auto category = fresh();
    const vector<page> pages(3, nmt::allocator<page>(category.get()));
    assert_true(is_aligned(pages.data(), alignof(page)));
    assert_int_equal(live_bytes(category.get()), 3 * sizeof(page));
}

void test_rebinding_keeps_the_category(void **)
{
    const auto category = fresh();
    const nmt::allocator<void> allocator(category.get());
    {
        std::map<int, int, std::less<>, nmt::allocator<std::pair<const int, int>>> map(allocator);
        map[1] = 2;
        const auto shared = std::allocate_shared<int>(allocator, 3);
        nmt_stats stats;
        nmt_category_stats(category.get(), &stats);
        assert_int_equal(stats.live_blocks, 2);
    }
    assert_int_equal(live_bytes(category.get()), 0);
}

void test_containers_keep_their_categories_and_blocks_theirs(void **)
{
    const auto query = fresh(), cache = fresh();
    const nmt::allocator<char> in_query(query.get()), in_cache(cache.get());
    assert_true(in_query == nmt::allocator<int>(in_cache));
    assert_false(in_query != nmt::allocator<int>(in_cache));

    vector<char> result(100, in_query), copied(in_cache), moved(in_cache), swapped(in_cache);
    const char *block = result.data();
    assert_int_equal(vector<char>(result).get_allocator().category(), query.get());
    copied = result;
    moved = std::move(result);
    vector<char> other(7, in_query);
    swapped.swap(other);

    assert_ptr_equal(moved.data(), block);
    for (const auto *kept : {&copied, &moved, &swapped})
        assert_int_equal(kept->get_allocator().category(), cache.get());
    assert_int_equal(live_bytes(query.get()), 107);
    assert_int_equal(live_bytes(cache.get()), 100);
}

void test_a_count_that_overflows(void **)
{
    nmt::allocator<uint64_t> allocator;
    for (const size_t count : {allocator.max_size() + 1, SIZE_MAX / 8 + 2, SIZE_MAX})
        assert_true(throws<std::bad_array_new_length>([&] { (void)allocator.allocate(count); }));
}

void test_the_resource_aligns_counts_and_refuses(void **)
{
    const auto category = fresh();
    nmt::memory_resource resource(category.get()), other;
    assert_true(resource == other);
    assert_false(resource == *std::pmr::new_delete_resource());
    for (size_t alignment = 1; alignment <= 8192; alignment *= 2) {
        for (const size_t bytes : {0, 1, 24, 8192}) {
            void *block = resource.allocate(bytes, alignment);
            assert_true(is_aligned(block, alignment));
            assert_int_equal(live_bytes(category.get()), bytes != 0 ? bytes : 1);
            other.deallocate(block, bytes, alignment);
        }
    }
    nmt_budget_set_hard(category.get(), 10);
    assert_true(throws<std::bad_alloc>([&] { (void)resource.allocate(11); }));
}

} // namespace

int main()
{
    const CMUnitTest tests[] = {
        cmocka_unit_test(test_scopes_nest_and_unwind),
        cmocka_unit_test(test_a_category_closes_with_its_last_owner),
        cmocka_unit_test(test_an_exempt_section_passes_a_budget_until_it_ends),
        cmocka_unit_test(test_the_default_is_the_scope_of_each_allocation),
        cmocka_unit_test(test_over_aligned_types),
        cmocka_unit_test(test_rebinding_keeps_the_category),
        cmocka_unit_test(test_containers_keep_their_categories_and_blocks_theirs),
        cmocka_unit_test(test_a_count_that_overflows),
        cmocka_unit_test(test_the_resource_aligns_counts_and_refuses),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
