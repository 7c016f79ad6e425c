// The tail of malloc's and free's latency. Every call is timed, from a cold start, while the heap
// grows and new stacks appear, so that the tracker's slow paths are among them.
// The times include one reading of the clock.
#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "support/call_paths.h"
#include "support/window.h"

namespace
{

constexpr uint32_t stacks = 4096, live_blocks = 100000;

template <class Function> uint32_t nanoseconds_of(const Function &function)
{
    auto start = std::chrono::steady_clock::now();
    function();
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

void report_percentiles(benchmark::State &state, std::vector<uint32_t> &times_ns)
{
    static const std::pair<const char *, double> percentiles[] = {
        {"p50", 0.5}, {"p99", 0.99}, {"p99.9", 0.999}, {"p99.99", 0.9999}};
    for (auto [name, share] : percentiles) {
        auto at = times_ns.begin() + (ptrdiff_t)(share * (double)times_ns.size());
        std::nth_element(times_ns.begin(), at, times_ns.end());
        state.counters[name] = benchmark::Counter(*at, benchmark::Counter::kAvgThreads);
    }
}

void growing_heap(benchmark::State &state)
{
    std::vector<void *> blocks(live_blocks / state.threads());
    std::vector<uint32_t> times_ns(2 * state.max_iterations);
    auto next_time = times_ns.begin();
    bench::Random random(state.thread_index());
    auto pair = [&] {
        void *&block = blocks[random.below(blocks.size())];
        size_t bytes = random.block_bytes();
        *next_time++ = nanoseconds_of([&] { free(block); });
        *next_time++ = nanoseconds_of([&] { block = malloc(bytes); });
    };
    while (state.KeepRunning())
        bench::descend(random.below(stacks), 16, pair);
    std::for_each(blocks.begin(), blocks.end(), free);
    report_percentiles(state, times_ns);
}

[[maybe_unused]] const bool registered =
    (bench::register_threaded("growing_heap", growing_heap), true);

} // namespace
