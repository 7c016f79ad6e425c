// nmt's stack walker beside libunwind's and glibc's, on stacks without frame pointers.
// The time of "none" is that of building the stack, which the "changing" cases include.
#include <dlfcn.h>
#include <execinfo.h>
#include <nmt/nmt.h>

#include <benchmark/benchmark.h>

#include "support/call_paths.h"

namespace
{

using Walker = int (*)(void **frames, int count);

int walk_with_nmt(void **frames, int count)
{
    return (int)nmt_stack_capture(frames, count, 0);
}

int walk_nowhere(void **, int)
{
    return 0;
}

// Linked in, libunwind would replace backtrace() and the unwinder behind it.
Walker load_libunwind()
{
    void *library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
    return library != nullptr ? reinterpret_cast<Walker>(dlsym(library, "unw_backtrace")) : nullptr;
}

void walk(benchmark::State &state, Walker walker, bool changing)
{
    if (walker == nullptr)
        return state.SkipWithError("libunwind.so.8 not found");
    const unsigned depth = state.range(0);
    void *frames[bench::max_frames];
    int found = 0;
    auto walk_once = [&] { benchmark::DoNotOptimize(found = walker(frames, bench::max_frames)); };
    bench::Random random(0);
    if (changing)
        while (state.KeepRunning())
            bench::descend(random.below(256), depth, walk_once);
    else
        bench::descend(0, depth, [&] {
            while (state.KeepRunning())
                walk_once();
        });
    state.counters["frames"] = found;
}

[[maybe_unused]] const bool registered = [] {
    const std::pair<std::string, Walker> walkers[] = {{"none", walk_nowhere},
                                                      {"nmt", walk_with_nmt},
                                                      {"libunwind", load_libunwind()},
                                                      {"backtrace", backtrace}};
    for (bool changing : {false, true})
        for (const auto &[name, walker] : walkers) {
            std::string title = (changing ? "changing/" : "same/") + name;
            benchmark::RegisterBenchmark(title.c_str(), walk, walker, changing)->Arg(8)->Arg(100);
        }
    return true;
}();

} // namespace
