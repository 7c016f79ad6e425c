// Allocates under the kinds of C++ function whose names are hard to get right.
#include <cstdlib>

static void *volatile kept;

namespace store
{
namespace
{
inline __attribute__((always_inline)) void hidden_inline(std::size_t bytes)
{
    kept = std::malloc(bytes); // the line that the test looks for
}
} // namespace

template <typename Item> struct Table {
    __attribute__((noinline)) void grow(int count)
    {
        hidden_inline(count * sizeof(Item));
    }
};
} // namespace store

int main(int argc, char **)
{
    store::Table<int>().grow(1000 * argc);
}
