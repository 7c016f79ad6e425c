// Instantiates nmt.hpp with no other header, for any flags. With an argument, it asks for too much.
#include <nmt/nmt.hpp>

template class nmt::allocator<long>;

namespace
{

struct node {
    nmt::allocator<node> of_an_incomplete_type;
};

} // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): the test reads which exception ends the program
int main(int count, char **)
{
    const nmt::unique_category category(NMT_ALL, "alone");
    const nmt::scope inside(category.get());
    const nmt::exempt_section exempt;
    nmt::memory_resource resource;
    resource.deallocate(resource.allocate(1, 64), 1, 64);

    auto allocator = node().of_an_incomplete_type;
    const std::size_t nodes = count > 1 ? allocator.max_size() : 1;
    node *volatile block = allocator.allocate(nodes);
    allocator.deallocate(block, nodes);
    return resource.is_equal(resource) ? 0 : 1;
}
