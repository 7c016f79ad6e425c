#include "support/call_paths.h"

#include <array>
#include <utility>

namespace bench
{
namespace
{

using Frame = void (*)(const Leaf &, uint64_t path);
using Choice = std::array<Frame, 2>;
extern const std::array<Choice, max_frames> choices;

template <size_t Level, int Side> void frame(const Leaf &leaf, uint64_t path)
{
    if constexpr (Level == 0)
        leaf.call(leaf.context);
    else
        choices[Level - 1][path & 1](leaf, path >> 1);
    // Keeps the call from becoming a jump, and the two sides from being folded into one function.
    asm volatile("/* side %0 */" : : "i"(Side));
}

template <size_t... Level>
constexpr std::array<Choice, max_frames> make_choices(std::index_sequence<Level...>)
{
    return {Choice{frame<Level, 0>, frame<Level, 1>}...};
}

const std::array<Choice, max_frames> choices = make_choices(std::make_index_sequence<max_frames>());

} // namespace

void descend_to(const Leaf &leaf, uint64_t path, unsigned frames)
{
    choices[frames - 1][path & 1](leaf, path >> 1);
}

} // namespace bench
