// Real call stacks on demand: any depth, in as many variants as a benchmark needs.
#ifndef NMT_BENCH_CALL_PATHS_H
#define NMT_BENCH_CALL_PATHS_H

#include <cstdint>
#include <random>

namespace bench
{

constexpr unsigned max_frames = 128;

struct Leaf {
    void (*call)(const void *context);
    const void *context;
};

void descend_to(const Leaf &leaf, uint64_t path, unsigned frames);

// Calls leaf() below 1 to max_frames further frames. Each frame is one of two functions, chosen by
// a bit of path, with the lowest bit outermost. So each path is a different stack.
template <class Function> void descend(uint64_t path, unsigned frames, const Function &leaf)
{
    auto call = [](const void *context) { (*static_cast<const Function *>(context))(); };
    descend_to(Leaf{call, &leaf}, path, frames);
}

// Seeded, and cheap enough to call inside a timed loop.
class Random
{
  public:
    explicit Random(uint64_t seed) : engine(seed + 1)
    {
    }

    uint32_t below(uint32_t limit)
    {
        return (engine() >> 32) * limit >> 32;
    }

    // One of 20 sizes from 16 to 3,600 bytes, most of them small.
    uint32_t block_bytes()
    {
        uint32_t bits = below(8 * 64), rarity = bits / 8;
        return 16 + bits % 8 * (rarity < 48 ? 16 : rarity < 63 ? 64 : 512);
    }

  private:
    std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> engine;
};

} // namespace bench

#endif
