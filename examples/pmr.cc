// A std::pmr resource that charges the thread's scope, and a guard that sets the scope.
#include <nmt/nmt.hpp>

#include <iostream>
#include <memory_resource>
#include <vector>

namespace
{

std::pmr::vector<int> numbers_for(const char *path, std::size_t count)
{
    nmt::scope inside(nmt_category_get(path));
    return std::pmr::vector<int>(count);
}

void print(const char *path)
{
    nmt_stats stats;
    nmt_category_stats(nmt_category_get(path), &stats);
    std::cout << path << ": " << stats.live_bytes << " bytes\n";
}

} // namespace

int main()
{
    nmt::memory_resource resource;
    std::pmr::set_default_resource(&resource);
    nmt_budget_set_hard(nmt_category_get("engine"), 1 << 20);

    auto meshes = numbers_for("engine/meshes", 1000);
    try {
        numbers_for("engine/textures", 1 << 20);
    } catch (const std::bad_alloc &) {
        std::cout << "textures: over budget\n";
    }
    auto samples = numbers_for("engine/audio", 500);
    print("engine/meshes");
    print("engine");
}
