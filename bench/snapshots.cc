// Snapshots under load: how long one takes while another thread allocates, and what that thread
// loses. Run it with NMT_LEVEL=detail.
#include <benchmark/benchmark.h>
#include <nmt/nmt.h>
#include <nmt/snapshot.h>

#include <atomic>
#include <thread>

#include "support/call_paths.h"

namespace
{

void pair_from(uint32_t path)
{
    static const nmt_category category = nmt_category_get("bench");
    bench::descend(path, 20, [] { nmt_discharge(nmt_charge(category, 64), 64); });
}

void pair_from_any_hot_stack()
{
    thread_local bench::Random random(0);
    pair_from(random.below(16));
}

// Sites are never dropped, so the cases run in rising order.
void grow_sites_to(uint32_t count)
{
    for (static uint32_t made = 0; made < count; made++)
        pair_from(made);
}

template <nmt_level Level> void take_snapshot()
{
    nmt_snapshot *snapshot = nullptr;
    if (nmt_snapshot_take(Level, &snapshot) != NMT_OK)
        abort();
    nmt_snapshot_free(snapshot);
}

void rest()
{
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void time_beside(benchmark::State &state, void (*timed)(), void (*load)())
{
    grow_sites_to(state.range(0));
    std::atomic<bool> started{false}, done{false};
    std::thread other([&] {
        for (started = true; !done;)
            load();
    });
    while (!started)
        std::this_thread::yield();
    while (state.KeepRunning())
        timed();
    done = true;
    other.join();
}

[[maybe_unused]] const bool registered = [] {
    struct Case {
        const char *name;
        void (*timed)(), (*load)();
    };
    const Case cases[] = {
        {"summary_beside_writer", take_snapshot<NMT_LEVEL_SUMMARY>, pair_from_any_hot_stack},
        {"detail_beside_writer", take_snapshot<NMT_LEVEL_DETAIL>, pair_from_any_hot_stack},
        {"pair_alone", pair_from_any_hot_stack, rest},
        {"pair_beside_summaries", pair_from_any_hot_stack, take_snapshot<NMT_LEVEL_SUMMARY>},
        {"pair_beside_details", pair_from_any_hot_stack, take_snapshot<NMT_LEVEL_DETAIL>},
    };
    for (int sites : {1000, 20000})
        for (const Case &each : cases)
            benchmark::RegisterBenchmark(each.name, time_beside, each.timed, each.load)->Arg(sites);
    return true;
}();

} // namespace
