/* operator new fails. The new_handler frees, allocates, throws and gives up, all beneath the hook,
 * and the thread's later allocations are still counted. */
#include "case.h"

#include <new>

static const std::align_val_t alignment{64};
static void *reserve;
static int handler_calls;

struct OwnError : std::bad_alloc {
};

SITE void site_reserve()
{
    reserve = operator new(5000);
    KEEP(reserve);
}

SITE void site_handler()
{
    if (handler_calls++ == 0) {
        operator delete(reserve);
        leak(21);
    } else if (handler_calls == 2) {
        throw OwnError();
    } else {
        std::set_new_handler(nullptr);
    }
}

template <typename Error, typename Call> static bool throws(Call call)
{
    try {
        KEEP(call());
    } catch (const Error &) {
        return true;
    }
    return false;
}

SITE void site_afterwards()
{
    KEEP(operator new(22));
}

int main()
{
    site_reserve();
    std::set_new_handler(site_handler);
    CHECK(throws<OwnError>([] { return operator new(too_big); }) && handler_calls == 2);
    CHECK(!operator new[](too_big, std::nothrow) && handler_calls == 3);
    for (int i = 0; i < 100; i++) {
        CHECK(throws<std::bad_alloc>([] { return operator new[](too_big); }));
        CHECK(throws<std::bad_alloc>([] { return operator new(too_big, alignment); }));
        CHECK(!operator new(too_big, alignment, std::nothrow));
        site_afterwards();
    }
    puts("expect malloc site_reserve 0 0");
    puts("expect malloc site_handler 21 1");
    puts("expect total site_afterwards 2200 100");
    puts("ok");
}
