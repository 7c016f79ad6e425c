// The hash map of sites, beside liburcu's cds_lfht. Both use fresh memory, so their
// times include its page faults.
#include <benchmark/benchmark.h>

#include <map>

#include "base/hash.h"
#include "support/call_paths.h"
#include "support/resident.h"

extern "C" {
#include "sites_maps.h"
}

namespace
{

void fill(const site_map &kind, void *map, uint32_t entries)
{
    for (uint32_t number = 1; number <= entries; number++)
        kind.insert(map, nmt_mix(number), number);
}

void set_up(benchmark::State &state, const site_map *kind)
{
    kind->create(0); // the first one starts nmt, or binds liburcu's symbols
    while (state.KeepRunning())
        benchmark::DoNotOptimize(kind->create(0));
}

void insert(benchmark::State &state, const site_map *kind)
{
    const uint32_t entries = state.range(0);
    const double before_kib = bench::resident_kib();
    void *map = kind->create(entries);
    while (state.KeepRunningBatch(entries))
        fill(*kind, map, entries);
    state.counters["bytes_per_entry"] = 1024 * (bench::resident_kib() - before_kib) / entries;
}

void lookup(benchmark::State &state, const site_map *kind)
{
    const uint32_t entries = state.range(0);
    static std::map<std::pair<const site_map *, uint32_t>, void *> filled;
    void *&map = filled[{kind, entries}];
    if (map == nullptr)
        fill(*kind, map = kind->create(entries), entries);
    bench::Random random(0);
    while (state.KeepRunning()) {
        uint32_t number = 1 + random.below(entries);
        if (kind->find(map, nmt_mix(number)) != number)
            state.SkipWithError("a key was lost");
    }
}

[[maybe_unused]] const bool registered = [] {
    const std::pair<std::string, const site_map *> kinds[] = {{"nmt", &hash_map},
                                                              {"cds_lfht", &lfht_map}};
    for (const auto &[name, kind] : kinds)
        benchmark::RegisterBenchmark(("set_up/" + name).c_str(), set_up, kind)->Iterations(16);
    for (int entries : {1000, 100000, 1000000})
        for (const auto &[name, kind] : kinds) {
            benchmark::RegisterBenchmark(("insert/" + name).c_str(), insert, kind)
                ->Arg(entries)
                ->Iterations(entries);
            benchmark::RegisterBenchmark(("lookup/" + name).c_str(), lookup, kind)->Arg(entries);
        }
    return true;
}();

} // namespace
