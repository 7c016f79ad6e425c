// Regions through the public API, beside a mutex and std::map that do the same work.
#include <algorithm>
#include <atomic>
#include <benchmark/benchmark.h>
#include <map>
#include <mutex>
#include <nmt/category.h>
#include <nmt/region.h>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr uint64_t page_bytes = 4096, reservation_bytes = 8 * page_bytes;

// From the top down, as the kernel hands them out, and with gaps, so that none merge.
uint64_t base_of(size_t reservation)
{
    return (uint64_t{0x7f} << 40) - (reservation + 1) * 2 * reservation_bytes;
}

class NmtRegions
{
  public:
    void reserve(uint64_t base, uint64_t bytes)
    {
        nmt_region_reserve(category_, pointer(base), bytes);
    }

    static void set_committed(uint64_t base, uint64_t bytes, bool is_committed)
    {
        (is_committed ? nmt_region_commit : nmt_region_uncommit)(pointer(base), bytes);
    }

    static bool find(uint64_t address, nmt_region *out)
    {
        return nmt_region_find(pointer(address), out) == NMT_OK;
    }

    static void clear()
    {
        nmt_region_release(nullptr, SIZE_MAX);
    }

    static double own_bytes()
    {
        nmt_region_overhead overhead{};
        nmt_region_get_overhead(&overhead);
        return static_cast<double>(overhead.node_bytes);
    }

  private:
    static const void *pointer(uint64_t address)
    {
        return reinterpret_cast<const void *>(address); // NOLINT(performance-no-int-to-ptr)
    }

    nmt_category category_ = nmt_category_get("regions");
};

// It splits, merges and keeps totals, but may assume that every range is reserved.
class MapRegions
{
  public:
    void reserve(uint64_t base, uint64_t bytes)
    {
        const std::lock_guard lock(mutex_);
        map_.emplace(base, Entry{base + bytes, 1, 1, NMT_NO_TICKET});
    }

    void set_committed(uint64_t base, uint64_t bytes, bool is_committed)
    {
        const std::lock_guard lock(mutex_);
        auto at = std::prev(map_.upper_bound(base));
        if (at->first < base)
            at = split(at, base);
        for (; at != map_.end() && at->first < base + bytes; at = std::next(merge_left(at))) {
            if (at->second.end > base + bytes)
                split(at, base + bytes);
            const int change = int{is_committed} - int{at->second.committed_by != NMT_NO_TICKET};
            count(at->second.category, change * static_cast<int64_t>(at->second.end - at->first));
            at->second.committed_by = is_committed ? 1 : NMT_NO_TICKET;
        }
        if (at != map_.end())
            merge_left(at);
    }

    bool find(uint64_t address, nmt_region *out)
    {
        const std::lock_guard lock(mutex_);
        auto at = map_.upper_bound(address);
        if (at == map_.begin() || (--at)->second.end <= address)
            return false;
        const Entry &entry = at->second;
        *out = {at->first,          entry.end - at->first, entry.category,
                NMT_REGION_PROGRAM, entry.reserved_by,     entry.committed_by};
        return true;
    }

    void clear()
    {
        map_.clear();
    }

    double own_bytes() const
    {
        constexpr size_t node_links_and_malloc_header = 5 * sizeof(void *);
        return static_cast<double>(map_.size() *
                                   (sizeof(Map::value_type) + node_links_and_malloc_header));
    }

  private:
    struct Entry {
        uint64_t end;
        nmt_category category;
        nmt_ticket reserved_by, committed_by;
    };
    using Map = std::map<uint64_t, Entry>;

    Map::iterator split(Map::iterator at, uint64_t address)
    {
        auto upper = map_.emplace_hint(std::next(at), address, at->second);
        at->second.end = address;
        return upper;
    }

    Map::iterator merge_left(Map::iterator at)
    {
        if (at == map_.begin())
            return at;
        auto before = std::prev(at);
        Entry &left = before->second;
        const Entry &right = at->second;
        if (left.end != at->first || left.category != right.category ||
            left.reserved_by != right.reserved_by || left.committed_by != right.committed_by)
            return at;
        left.end = right.end;
        map_.erase(at);
        return before;
    }

    void count(nmt_category category, int64_t bytes)
    {
        for (Totals *totals : {&totals_[category], &totals_[NMT_ALL]}) {
            totals->committed += bytes;
            totals->peak = std::max(totals->peak, totals->committed);
        }
    }

    struct Totals {
        int64_t committed, peak;
    } totals_[2] = {};
    std::mutex mutex_;
    Map map_;
};

class Dice
{
  public:
    explicit Dice(uint64_t seed) : state_(seed)
    {
    }

    size_t below(size_t limit)
    {
        state_ = state_ * 6364136223846793005U + 1442695040888963407U;
        return (state_ >> 32) * limit >> 32;
    }

  private:
    uint64_t state_;
};

template <class Regions> struct Fixture {
    Regions regions;
    std::vector<bool> is_committed; // one page in the middle of each reservation
    Dice writers_dice{1}, readers_dice{2};
    double bytes_per_region = 0;

    static Fixture &with(const benchmark::State &state)
    {
        static Fixture fixture;
        const auto count = static_cast<size_t>(state.range(0));
        if (fixture.is_committed.size() != count) {
            fixture.regions.clear();
            fixture.is_committed.assign(count, false);
            for (size_t i = 0; i < count; i++)
                fixture.regions.reserve(base_of(i), reservation_bytes);
            fixture.bytes_per_region = fixture.regions.own_bytes() / static_cast<double>(count);
        }
        return fixture;
    }

    void change()
    {
        const size_t i = writers_dice.below(is_committed.size());
        is_committed[i].flip();
        regions.set_committed(base_of(i) + 3 * page_bytes, page_bytes, is_committed[i]);
    }
};

template <class Regions> void change(benchmark::State &state)
{
    auto &fixture = Fixture<Regions>::with(state);
    for ([[maybe_unused]] auto iteration : state)
        fixture.change();
    state.counters["bytes_per_region"] = fixture.bytes_per_region;
}

template <class Regions> void lookup(benchmark::State &state)
{
    auto &fixture = Fixture<Regions>::with(state);
    const size_t count = fixture.is_committed.size();
    Dice dice = fixture.readers_dice;
    nmt_region region;
    for ([[maybe_unused]] auto iteration : state) {
        if (!fixture.regions.find(base_of(dice.below(count)) + page_bytes, &region))
            state.SkipWithError("a region is missing");
        benchmark::DoNotOptimize(region);
    }
    fixture.readers_dice = dice;
}

// The writer never rests, so each side's figure is fair only with the other's.
template <class Regions> void lookup_while_writing(benchmark::State &state)
{
    auto &fixture = Fixture<Regions>::with(state);
    std::atomic<bool> is_writing{false};
    double changes = 0;
    std::thread writer([&] {
        uint64_t count = 0;
        for (is_writing = true; is_writing.load(std::memory_order_relaxed); count++)
            fixture.change();
        changes = static_cast<double>(count);
    });
    while (!is_writing)
        std::this_thread::yield();
    lookup<Regions>(state);
    is_writing = false;
    writer.join();
    state.counters["changes_per_second"] = {changes, benchmark::Counter::kIsRate};
}

template <class Regions> void add(const std::string &name, int64_t count)
{
    benchmark::RegisterBenchmark(("lookup/" + name).c_str(), lookup<Regions>)->Arg(count);
    benchmark::RegisterBenchmark(("change/" + name).c_str(), change<Regions>)->Arg(count);
    benchmark::RegisterBenchmark(("lookup_while_writing/" + name).c_str(),
                                 lookup_while_writing<Regions>)
        ->Arg(count)
        ->UseRealTime();
}

// By size, so that each fixture is built once.
[[maybe_unused]] const bool are_added = [] {
    for (const int64_t count : {1000, 100000, 1000000}) {
        add<NmtRegions>("nmt", count);
        add<MapRegions>("map", count);
    }
    return true;
}();

} // namespace
