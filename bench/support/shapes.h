// Patterns of allocation, written once for every interface. An operation is one pair: a free and an
// allocation. The live set has the same total size however many threads share it.
//
// An interface has a type Block and static allocate(bytes), release(block, bytes) and
// resize(block, old_bytes, new_bytes).
#ifndef NMT_BENCH_SHAPES_H
#define NMT_BENCH_SHAPES_H

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "support/call_paths.h"
#include "support/window.h"

namespace bench
{

constexpr uint32_t usual_bytes = 64;
constexpr uint32_t usual_live_blocks = 4096;

// One thread's share of the live blocks.
template <class Interface> class LiveSet
{
  public:
    explicit LiveSet(uint32_t blocks, uint32_t bytes = usual_bytes) : slots(std::max(blocks, 1U))
    {
        for (Slot &slot : slots)
            slot = {Interface::allocate(bytes), bytes};
    }

    ~LiveSet()
    {
        for (Slot &slot : slots)
            Interface::release(slot.block, slot.bytes);
    }

    void replace_in_turn(uint64_t pairs)
    {
        for (Slot *slot = slots.data(), *end = slot + slots.size(); pairs > 0; pairs--) {
            replace(*slot, usual_bytes);
            if (++slot == end)
                slot = slots.data();
        }
    }

    void replace_any(Random &random, uint32_t bytes)
    {
        replace(slots[random.below(slots.size())], bytes);
    }

  private:
    struct Slot {
        typename Interface::Block block;
        uint32_t bytes;
    };

    static void replace(Slot &slot, uint32_t bytes)
    {
        Interface::release(slot.block, slot.bytes);
        slot = {Interface::allocate(bytes), bytes};
    }

    std::vector<Slot> slots;
};

// 64-byte blocks from one stack.
template <class Interface> void hot_site(benchmark::State &state)
{
    LiveSet<Interface> live(usual_live_blocks / state.threads());
    measure(state, [&](uint64_t pairs) { live.replace_in_turn(pairs); });
}

// Blocks of mixed sizes, each from a stack picked at random among paths.
template <class Interface>
void random_stacks(benchmark::State &state, uint32_t paths, unsigned frames)
{
    LiveSet<Interface> live(usual_live_blocks / state.threads());
    Random random(state.thread_index());
    auto pair = [&] { live.replace_any(random, random.block_bytes()); };
    auto work = [&](uint64_t pairs) {
        for (; pairs > 0; pairs--)
            descend(random.below(paths), frames, pair);
    };
    // However many threads share the work, each meets nearly every stack before the clock starts.
    measure(state, work, UINT64_C(8) * paths);
}

// 256 stacks; consecutive allocations hardly ever share one.
template <class Interface> void many_sites(benchmark::State &state)
{
    random_stacks<Interface>(state, 256, 12);
}

// Over 100 frames, of which the innermost few change, as in an interpreter or a compiler.
template <class Interface> void deep_stacks(benchmark::State &state)
{
    descend(0, 96, [&] { random_stacks<Interface>(state, 16, 4); });
}

// The same on a stack that the program has mapped for itself.
template <class Interface> void deep_fiber(benchmark::State &state)
{
    constexpr size_t stack_bytes = 1 << 20;
    static thread_local benchmark::State *argument;
    argument = &state;
    void *stack =
        mmap(nullptr, stack_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {stack, 0, stack_bytes};
    fiber.uc_link = &caller;
    void (*body)() = [] { deep_stacks<Interface>(*argument); };
    makecontext(&fiber, body, 0);
    swapcontext(&caller, &fiber);
    munmap(stack, stack_bytes);
}

// Over 100 frames that change near the outer end, so that little of the last walk is of use.
template <class Interface> void deep_changing(benchmark::State &state)
{
    random_stacks<Interface>(state, 16, 100);
}

// Random replacement among ten million blocks: every table lookup misses the CPU's caches.
template <class Interface> void ten_million_live(benchmark::State &state)
{
    constexpr uint32_t bytes = 24;
    // Twenty blocks an operation: the usual 500,000 make ten million, and a trial run stays short.
    uint32_t blocks = std::min<uint64_t>(10000000, 20 * operations());
    LiveSet<Interface> live(blocks / state.threads(), bytes);
    Random random(state.thread_index());
    measure(state, [&](uint64_t pairs) {
        for (; pairs > 0; pairs--)
            live.replace_any(random, bytes);
    });
}

// A buffer grows by halves from 16 bytes to 64 KiB, then starts again. Each step is one pair.
template <class Interface> void realloc_growth(benchmark::State &state)
{
    constexpr size_t first_bytes = 16, last_bytes = 65536;
    size_t bytes = first_bytes;
    auto block = Interface::allocate(bytes);
    measure(state, [&](uint64_t pairs) {
        for (; pairs > 0; pairs--) {
            size_t next_bytes = bytes < last_bytes ? bytes + bytes / 2 : first_bytes;
            block = Interface::resize(block, bytes, next_bytes);
            bytes = next_bytes;
        }
    });
    Interface::release(block, bytes);
}

// Threads that live for 100 pairs each.
template <class Interface> void thread_churn(benchmark::State &state)
{
    static constexpr uint64_t life_pairs = 100;
    measure(state, [](uint64_t pairs) {
        for (uint64_t done = 0; done < pairs; done += life_pairs) {
            uint32_t blocks = std::min(life_pairs, pairs - done);
            std::thread([blocks] { LiveSet<Interface> live(blocks); }).join();
        }
    });
}

// Where threads leave blocks for their neighbours. Each has two trays, so that one barrier a turn
// is enough: it fills one while its neighbour may still be emptying the other.
template <class Interface> struct Handover {
    explicit Handover(int threads) : trays(threads)
    {
        pthread_barrier_init(&turn, nullptr, threads);
    }

    static std::shared_ptr<Handover> shared_by(int threads)
    {
        static std::mutex mutex;
        static std::weak_ptr<Handover> current;
        std::lock_guard<std::mutex> lock(mutex);
        if (auto handover = current.lock())
            return handover;
        auto handover = std::make_shared<Handover>(threads);
        current = handover;
        return handover;
    }

    std::vector<std::array<std::vector<typename Interface::Block>, 2>> trays;
    pthread_barrier_t turn;
};

// Every block is freed by the next thread. One thread is its own neighbour.
template <class Interface> void cross_thread(benchmark::State &state)
{
    auto handover = Handover<Interface>::shared_by(state.threads());
    auto &own = handover->trays[state.thread_index()];
    auto &neighbours = handover->trays[(state.thread_index() + 1) % state.threads()];
    const uint64_t batch = std::max(1U, 4 * usual_live_blocks / state.threads());
    unsigned side = 0;
    measure(state, [&](uint64_t pairs) {
        for (uint64_t done = 0; done < pairs; done += batch, side ^= 1) {
            own[side].resize(std::min(batch, pairs - done));
            for (auto &block : own[side])
                block = Interface::allocate(usual_bytes);
            pthread_barrier_wait(&handover->turn);
            for (auto block : neighbours[side])
                Interface::release(block, usual_bytes);
        }
    });
}

// Gives resize() to an interface that has no call for it.
template <class Interface> struct ResizeByReplacing {
    template <class Block> static Block resize(Block block, size_t old_bytes, size_t new_bytes)
    {
        Block resized = Interface::allocate(new_bytes);
        Interface::release(block, old_bytes);
        return resized;
    }
};

// Registers SHAPE/interface for every shape.
template <class Interface> void register_shapes(const std::string &interface)
{
    register_threaded("hot_site/" + interface, hot_site<Interface>);
    register_threaded("many_sites/" + interface, many_sites<Interface>);
    register_threaded("deep_stacks/" + interface, deep_stacks<Interface>);
    register_threaded("deep_fiber/" + interface, deep_fiber<Interface>);
    register_threaded("deep_changing/" + interface, deep_changing<Interface>);
    register_threaded("cross_thread/" + interface, cross_thread<Interface>);
    register_threaded("thread_churn/" + interface, thread_churn<Interface>, Clock::whole_process);
    register_threaded("realloc_growth/" + interface, realloc_growth<Interface>);
    register_threaded("ten_million_live/" + interface, ten_million_live<Interface>);
}

} // namespace bench

#endif
