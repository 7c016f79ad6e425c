// The calls of the API, one by one. A pair is a call and the call that undoes it.
#include <nmt/nmt.h>

#include <benchmark/benchmark.h>

#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

namespace
{

constexpr std::size_t block_bytes = 64;
constexpr std::uint64_t far_bytes = std::uint64_t{1} << 30;
const char *const unmapped = reinterpret_cast<const char *>(0x123400000000);

nmt_category category()
{
    static const nmt_category made = nmt_category_get("api");
    return made;
}

template <typename Operation> void repeat(benchmark::State &state, Operation operation)
{
    for (auto _ : state) {
        operation();
        benchmark::ClobberMemory();
    }
}

void charge_pair(benchmark::State &state)
{
    repeat(state, [in = category()] { nmt_discharge(nmt_charge(in, block_bytes), block_bytes); });
}

void malloc_pair(benchmark::State &state)
{
    repeat(state, [in = category()] { nmt_free(nmt_malloc(in, block_bytes)); });
}

void realloc_call(benchmark::State &state)
{
    void *block = nullptr;
    repeat(state, [&, in = category()] { block = nmt_realloc(in, block, block_bytes); });
    nmt_free(block);
}

void ignore_crossing(nmt_category, void *)
{
}

template <std::uint64_t bytes> void set_hard(const benchmark::State &)
{
    nmt_budget_set_hard(category(), bytes);
}

void set_soft(const benchmark::State &)
{
    nmt_budget_set_soft(category(), far_bytes, ignore_crossing, nullptr);
}

void lift(const benchmark::State &)
{
    nmt_budget_set_hard(category(), NMT_NO_BUDGET);
    nmt_budget_set_soft(category(), NMT_NO_BUDGET, nullptr, nullptr);
}

void charge_pair_elsewhere(benchmark::State &state)
{
    repeat(state, [in = nmt_category_get("elsewhere")] {
        nmt_discharge(nmt_charge(in, block_bytes), block_bytes);
    });
}

void open_and_close(benchmark::State &state)
{
    repeat(state, [in = category()] { nmt_category_close(nmt_category_open(in, "query")); });
}

// All that a query with one block asks of nmt.
void whole_query(benchmark::State &state)
{
    repeat(state, [in = category()] {
        const nmt_category query = nmt_category_open(in, "query");
        nmt_budget_set_hard(query, far_bytes);
        nmt_free(nmt_malloc(query, block_bytes));
        nmt_category_close(query);
    });
}

void malloc_pair_in_query(benchmark::State &state)
{
    const nmt_category query = nmt_category_open(category(), "query");
    nmt_budget_set_hard(query, far_bytes);
    repeat(state, [=] { nmt_free(nmt_malloc(query, block_bytes)); });
    nmt_category_close(query);
}

void budget_set_pair(benchmark::State &state)
{
    repeat(state, [&] {
        set_hard<far_bytes>(state);
        nmt_budget_set_hard(category(), NMT_NO_BUDGET);
    });
}

void budget_get(benchmark::State &state)
{
    nmt_budget budget;
    repeat(state, [&] { nmt_budget_get(category(), &budget); });
}

void scope_pair(benchmark::State &state)
{
    repeat(state, [in = category()] {
        nmt_scope_push(in);
        nmt_scope_pop();
    });
}

void thread_stats(benchmark::State &state)
{
    nmt_thread_totals totals;
    repeat(state, [&] { nmt_thread_stats(&totals); });
}

void category_stats(benchmark::State &state)
{
    nmt_stats stats;
    repeat(state, [&] { nmt_category_stats(category(), &stats); });
}

void pool_pairs_at(benchmark::State &state, const void *block)
{
    repeat(state, [=, pool = category()] {
        nmt_pool_record(pool, block, block_bytes);
        nmt_pool_forget(pool, block);
    });
    nmt_pool_drop(category());
}

void pool_pair_inside_block(benchmark::State &state)
{
    void *outer = nmt_malloc(category(), 4096);
    pool_pairs_at(state, outer);
    nmt_free(outer);
}

// Beside a tracked block, so that each of its blocks has to be looked for in the heap.
void pool_pair_among_blocks(benchmark::State &state)
{
    void *tracked = nmt_malloc(category(), block_bytes), *untracked = malloc(block_bytes);
    pool_pairs_at(state, untracked);
    free(untracked);
    nmt_free(tracked);
}

void pool_block_bytes(benchmark::State &state)
{
    nmt_pool_record(category(), unmapped, block_bytes);
    repeat(state, [pool = category()] { nmt_pool_block_bytes(pool, unmapped); });
    nmt_pool_drop(category());
}

void pool_fill_and_drop(benchmark::State &state)
{
    const nmt_category pool =
        nmt_category_get(("dropped " + std::to_string(state.range())).c_str());
    repeat(state, [&] {
        for (std::int64_t i = 0; i < state.range(); i++)
            nmt_pool_record(pool, unmapped + i * block_bytes, block_bytes);
        nmt_pool_drop(pool);
    });
}

void arena_resize(benchmark::State &state)
{
    nmt_arena arena;
    nmt_arena_open(&arena, category());
    repeat(state, [&] { nmt_arena_resize(&arena, arena.bytes ^ 4096); });
    nmt_arena_close(&arena);
}

void arena_pair(benchmark::State &state)
{
    nmt_arena arena;
    repeat(state, [&] {
        nmt_arena_open(&arena, category());
        nmt_arena_close(&arena);
    });
}

void watch_pair(benchmark::State &state)
{
    nmt_watch watch;
    repeat(state, [&] {
        nmt_watch_begin();
        nmt_watch_end(&watch);
    });
}

void malloc_pair_counting_down(benchmark::State &state)
{
    nmt_fail_allocation(UINT64_MAX);
    malloc_pair(state);
    nmt_fail_allocation(0);
}

// A heap of 100,000 blocks from 16 bytes to 1 KiB, for the questions about it.
const std::vector<char *> &heap()
{
    static const std::vector<char *> blocks = [] {
        std::vector<char *> made(100000);
        for (std::size_t i = 0; i < made.size(); i++)
            made[i] = static_cast<char *>(nmt_malloc(nmt_category_get("heap"), 16 + i * 37 % 1009));
        return made;
    }();
    return blocks;
}

template <typename Question> void ask_of_each_block(benchmark::State &state, Question question)
{
    std::size_t at = 0;
    repeat(state, [&, &blocks = heap()] { question(blocks[at = (at + 7919) % blocks.size()]); });
}

void address_find(benchmark::State &state)
{
    nmt_extent extent;
    ask_of_each_block(state, [&](const char *block) { nmt_address_find(block + 15, &extent); });
}

void address_find_nothing(benchmark::State &state)
{
    nmt_extent extent;
    repeat(state, [&] { nmt_address_find(&extent, &extent); });
}

void category_blocks(benchmark::State &state)
{
    state.counters["blocks"] = static_cast<double>(heap().size());
    repeat(state, [] {
        nmt_category_blocks(
            NMT_ALL, [](const nmt_extent *, void *) { return true; }, nullptr);
    });
}

void ticket_stack(benchmark::State &state)
{
    nmt_watch watch;
    nmt_watch_begin();
    nmt_free(nmt_malloc(category(), 1));
    nmt_watch_end(&watch);
    void *frames[16];
    repeat(state, [&] { nmt_ticket_stack(watch.ticket, frames, 16); });
}

void start_guard(const benchmark::State &)
{
    nmt_guard_start(nullptr, nullptr);
}

// clang-format off
BENCHMARK(charge_pair)->Name("charge_pair/no_feature");
BENCHMARK(malloc_pair)->Name("malloc_pair/no_feature");
BENCHMARK(realloc_call)->Name("realloc/no_feature");
BENCHMARK(charge_pair)->Name("charge_pair/budget_far")->Setup(set_hard<far_bytes>)->Teardown(lift)
    ->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(charge_pair)->Name("charge_pair/budget_near")->Setup(set_hard<1024>)->Teardown(lift)
    ->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(charge_pair)->Name("charge_pair/budget_refusing")->Setup(set_hard<0>)->Teardown(lift);
BENCHMARK(charge_pair)->Name("charge_pair/soft_budget_far")->Setup(set_soft)->Teardown(lift);
BENCHMARK(charge_pair_elsewhere)->Name("charge_pair/budget_elsewhere")->Setup(set_hard<far_bytes>)
    ->Teardown(lift);
BENCHMARK(malloc_pair)->Name("malloc_pair/budget_far")->Setup(set_hard<far_bytes>)->Teardown(lift);
BENCHMARK(realloc_call)->Name("realloc/budget_far")->Setup(set_hard<far_bytes>)->Teardown(lift);
BENCHMARK(malloc_pair_counting_down)->Name("malloc_pair/counting_down");
BENCHMARK(open_and_close)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(whole_query)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(malloc_pair_in_query)->Name("malloc_pair/in_query")->ThreadRange(1, 2)->UseRealTime();
BENCHMARK(budget_set_pair);
BENCHMARK(budget_get);
BENCHMARK(scope_pair);
BENCHMARK_CAPTURE(repeat, , [] { nmt_scope_swap(nmt_scope_swap(category())); })->Name("scope_swap_pair");
BENCHMARK_CAPTURE(repeat, , [] { nmt_scope_category(); })->Name("scope_category");
BENCHMARK_CAPTURE(repeat, , [] { nmt_thread_allocated_bytes(); })->Name("thread_allocated_bytes");
BENCHMARK(thread_stats);
BENCHMARK(category_stats);
BENCHMARK_CAPTURE(repeat, , [] { nmt_category_get("api/known"); })->Name("category_get");
BENCHMARK_CAPTURE(repeat, , [] { nmt_level_set(nmt_level_get()); })->Name("level_set");
BENCHMARK_CAPTURE(pool_pairs_at, , unmapped)->Name("pool_pair");
BENCHMARK(pool_pair_inside_block);
BENCHMARK(pool_pair_among_blocks);
BENCHMARK(pool_block_bytes);
BENCHMARK(pool_fill_and_drop)->Arg(10)->Arg(100000);
BENCHMARK(arena_resize);
BENCHMARK(arena_pair);
BENCHMARK(watch_pair);
BENCHMARK(ticket_stack);
// Each feature above has been used and given up: these should equal the first two.
BENCHMARK(charge_pair)->Name("charge_pair/features_lifted");
BENCHMARK(malloc_pair)->Name("malloc_pair/features_lifted");
BENCHMARK_CAPTURE(ask_of_each_block, , nmt_block_bytes)->Name("block_bytes");
BENCHMARK(address_find);
BENCHMARK(address_find_nothing);
BENCHMARK(category_blocks);
// Guard mode cannot be left, so it comes last.
BENCHMARK(malloc_pair)->Name("malloc_pair/guarded")->Setup(start_guard);
// clang-format on

} // namespace
