// A std::pmr resource that charges the thread's scope, and a guard that sets the scope.
#include <nmt/nmt.h>

#include <iostream>
#include <memory_resource>
#include <vector>

namespace
{

class scope
{
  public:
    explicit scope(nmt_category category)
    {
        nmt_scope_push(category);
    }
    ~scope()
    {
        nmt_scope_pop();
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};

class tracked_resource final : public std::pmr::memory_resource
{
    void *do_allocate(std::size_t bytes, std::size_t alignment) override
    {
        if (void *block = nmt_aligned_alloc(NMT_SCOPE_CATEGORY, alignment, bytes))
            return block;
        throw std::bad_alloc();
    }

    void do_deallocate(void *block, std::size_t, std::size_t) override
    {
        nmt_free(block);
    }

    bool do_is_equal(const memory_resource &other) const noexcept override
    {
        return dynamic_cast<const tracked_resource *>(&other) != nullptr;
    }
};

std::pmr::vector<int> numbers_for(const char *path, std::size_t count)
{
    scope inside(nmt_category_get(path));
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
    tracked_resource resource;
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
