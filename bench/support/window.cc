#include "support/window.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <sstream>
#include <vector>

namespace bench
{
namespace
{

using Time = std::chrono::steady_clock::time_point;

std::mutex window_mutex;
Time window_start = Time::max(), window_end = Time::min();

uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = getenv(name);
    return text != nullptr ? std::stoull(text) : otherwise;
}

std::vector<int> thread_counts()
{
    const char *text = getenv("BENCH_THREADS");
    std::istringstream words(text != nullptr ? text : "1 2 4 8 16 32 64 128 256");
    std::vector<int> counts;
    for (int count = 0; words >> count;)
        counts.push_back(count);
    return counts;
}

std::vector<int> allowed_cores()
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    std::vector<int> cores;
    for (int core = CPU_SETSIZE - 1; core >= 0; core--) // core 0 takes most interrupts: use it last
        if (CPU_ISSET(core, &allowed))
            cores.push_back(core);
    return cores;
}

void pin(int thread_index)
{
    static const std::vector<int> cores = allowed_cores();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cores[thread_index % cores.size()], &one);
    sched_setaffinity(0, sizeof one, &one);
}

// SIGURG is ignored, but a tracer sees it: instruments/count.cc steps from one mark to the next.
void mark_for_tracer()
{
    raise(SIGURG);
}

void widen_window(Time start, Time end)
{
    std::lock_guard<std::mutex> lock(window_mutex);
    window_start = std::min(window_start, start);
    window_end = std::max(window_end, end);
}

double take_window_seconds()
{
    std::chrono::duration<double> length = window_end - window_start;
    window_start = Time::max();
    window_end = Time::min();
    return length.count();
}

} // namespace

uint64_t operations()
{
    return setting("BENCH_OPERATIONS", 1000000);
}

void register_threaded(const std::string &name, void (*function)(benchmark::State &), Clock clock)
{
    auto pinned = [function](benchmark::State &state) {
        pin(state.thread_index());
        function(state);
    };
    for (int threads : thread_counts()) {
        auto *entry = benchmark::RegisterBenchmark(name.c_str(), pinned)->Threads(threads);
        entry->Iterations(std::max<int64_t>(1, (int64_t)operations() / threads));
        if (clock == Clock::whole_process)
            entry->MeasureProcessCPUTime();
    }
}

void measure(benchmark::State &state, const std::function<void(uint64_t count)> &work)
{
    work(setting("BENCH_WARM_UP", operations() / 4) / state.threads());
    while (state.KeepRunningBatch(state.max_iterations)) {
        Time start = std::chrono::steady_clock::now();
        mark_for_tracer();
        work(state.max_iterations);
        mark_for_tracer();
        widen_window(start, std::chrono::steady_clock::now());
    }
    // The loop ends at a barrier, so every thread has widened the window.
    if (state.thread_index() == 0) {
        double total = (double)state.max_iterations * state.threads();
        state.counters["per_second"] = total / take_window_seconds();
    }
}

} // namespace bench
