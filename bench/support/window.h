// The timed window of a benchmark that does a fixed amount of work on many threads.
//
// The environment sets the work, so that every tracker under comparison runs the same loop:
//   BENCH_THREADS     thread counts, such as "1 2 64"       (1, 2, 4 ... 256)
//   BENCH_OPERATIONS  timed operations, over all threads    (1,000,000)
//   BENCH_WARM_UP     untimed operations before them        (a quarter as many)
#ifndef NMT_BENCH_WINDOW_H
#define NMT_BENCH_WINDOW_H

#include <benchmark/benchmark.h>

#include <cstdint>
#include <functional>
#include <string>

namespace bench
{

enum class Clock { own_threads, whole_process };

uint64_t operations();

// Registers function once for each thread count, and pins its threads to the cores in turn.
void register_threaded(const std::string &name, void (*function)(benchmark::State &),
                       Clock clock = Clock::own_threads);

// Calls work(count) to warm up, then again in the timed window. Adds the counter "per_second",
// taken from the first thread's start to the last one's end: google-benchmark's own real time is
// each thread's, which flatters threads that take turns on a core.
void measure(benchmark::State &state, const std::function<void(uint64_t count)> &work,
             uint64_t least_warm_up = 1);

} // namespace bench

#endif
