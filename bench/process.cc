// What a preloaded tracker costs for each fork and each thread.
#include <benchmark/benchmark.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <vector>

#include "support/call_paths.h"
#include "support/resident.h"

namespace
{

void allocate_and_free()
{
    void *block = malloc(64);
    benchmark::DoNotOptimize(block);
    free(block);
}

void allocate_from_each(uint64_t stacks)
{
    for (uint64_t path = 0; path < stacks; path++)
        bench::descend(path, 20, &allocate_and_free);
}

// The child allocates once, since a tracker may put off its work until then.
void fork_and_exit()
{
    allocate_and_free();
    _exit(0);
}

void fork_and_exec()
{
    char *const no_tracker[] = {nullptr};
    execle("/bin/true", "true", nullptr, no_tracker);
    _exit(1);
}

template <void (*child)()> void fork_with_stacks(benchmark::State &state)
{
    allocate_from_each(state.range(0));
    while (state.KeepRunning()) {
        pid_t pid = fork();
        if (pid == 0)
            child();
        int status = 0;
        if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0)
            state.SkipWithError("the child failed");
    }
}

// The growth in resident memory, ledger included, while threads live that have all used the same
// stacks.
double kib_per_thread(unsigned count, uint64_t stacks)
{
    pthread_barrier_t all;
    pthread_barrier_init(&all, nullptr, count + 1);
    double before_kib = bench::resident_kib();
    std::vector<std::thread> threads(count);
    for (std::thread &thread : threads)
        thread = std::thread([&] {
            allocate_from_each(stacks);
            pthread_barrier_wait(&all);
            pthread_barrier_wait(&all);
        });
    pthread_barrier_wait(&all);
    double grown_kib = bench::resident_kib() - before_kib;
    pthread_barrier_wait(&all);
    for (std::thread &thread : threads)
        thread.join();
    return grown_kib / count;
}

void thread_memory(benchmark::State &state)
{
    kib_per_thread(1, state.range(0)); // the stacks themselves are no cost of a thread
    while (state.KeepRunning())
        state.counters["kib_per_thread"] = kib_per_thread(128, state.range(0));
}

BENCHMARK(fork_with_stacks<fork_and_exit>)
    ->Name("fork_exit")
    ->Arg(100)
    ->Arg(100000)
    ->Iterations(20);
BENCHMARK(fork_with_stacks<fork_and_exec>)
    ->Name("fork_exec")
    ->Arg(100)
    ->Arg(100000)
    ->Iterations(20);
BENCHMARK(thread_memory)->Arg(1)->Arg(4096)->Iterations(1);

} // namespace
