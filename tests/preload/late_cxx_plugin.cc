/* The plugins of late_cxx.c. */
#include "case.h"

#include <new>

#if PLUGIN == 2
static volatile int own_calls;

OWN_FRAME void *operator new(size_t bytes)
{
    own_calls = own_calls + 1;
    char *base = static_cast<char *>(malloc(bytes + 32));
    CHECK(base);
    return base + 32;
}

OWN_FRAME void operator delete(void *block) noexcept
{
    free(static_cast<char *>(block) - 32);
}

OWN_FRAME void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

SITE void site_own_new()
{
    KEEP(operator new(100));
    operator delete(operator new(200));
    CHECK(own_calls == 2);
}

SITE void run()
{
    site_own_new();
    puts("expect malloc site_own_new 132 1");
}
#else
SITE void site_standard_new()
{
    KEEP(operator new(100));
    operator delete[](operator new[](200));
    KEEP(0);
}

SITE void run()
{
    site_standard_new();
    try {
        KEEP(operator new(too_big));
        CHECK(!"thrown");
    } catch (const std::bad_alloc &) {
        puts("expect malloc site_standard_new 100 1");
    }
}
#endif
