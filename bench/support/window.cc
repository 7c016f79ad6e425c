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

// Leads one thread through the warm-up and the timed window.
class Passes
{
  public:
    Passes(benchmark::State &of, uint64_t warm_up_count) : state(of), warm_up(warm_up_count)
    {
    }

    // Ends one pass and begins the next. Returns its number of operations, or 0 after the last.
    [[gnu::noinline]] uint64_t next()
    {
        switch (begun++) {
        case 0:
            return warm_up;
        case 1:
            open_window();
            return state.max_iterations;
        default:
            close_window();
            return 0;
        }
    }

  private:
    void open_window()
    {
        state.KeepRunningBatch(state.max_iterations); // waits for all threads, and starts the clock
        start = std::chrono::steady_clock::now();
        mark_for_tracer();
    }

    void close_window()
    {
        mark_for_tracer();
        widen_to(std::chrono::steady_clock::now());
        state.KeepRunning(); // stops the clock, and waits for all threads
        if (state.thread_index() != 0)
            return;
        std::chrono::duration<double> length = last_end - first_start;
        state.counters["per_second"] =
            (double)state.max_iterations * state.threads() / length.count();
        first_start = Time::max();
    }

    void widen_to(Time end) const
    {
        static std::mutex mutex;
        std::lock_guard<std::mutex> lock(mutex);
        first_start = std::min(first_start, start);
        last_end = std::max(last_end, end);
    }

    static inline Time first_start = Time::max(), last_end;
    benchmark::State &state;
    uint64_t warm_up;
    Time start;
    unsigned begun = 0;
};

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

void measure(benchmark::State &state, const std::function<void(uint64_t count)> &work,
             uint64_t least_warm_up)
{
    uint64_t warm_up = setting("BENCH_WARM_UP", operations() / 4) / state.threads();
    Passes passes(state, std::max(warm_up, least_warm_up));
    // One call for both passes: from a second, the warm-up would have met different stacks.
    while (uint64_t count = passes.next()) // NOLINT(bugprone-infinite-loop): next() counts
        work(count);
}

} // namespace bench
