/* Replaces only the plain operator new and delete, adding a header. The array and
 * nothrow forms must still forward to them, as the standard requires. */
#include "case.h"

#include <new>
#include <string.h>

static volatile int news, deletes;

void *operator new(size_t n)
{
    char *p = static_cast<char *>(malloc(n + 16));
    if (!p)
        throw std::bad_alloc();
    memcpy(p, "header", 7);
    news = news + 1;
    return p + 16;
}

__attribute__((noinline)) void operator delete(void *p) noexcept
{
    if (!p)
        return;
    char *base = static_cast<char *>(p) - 16;
    CHECK(!strcmp(base, "header"));
    deletes = deletes + 1;
    free(base);
}

void operator delete(void *p, size_t) noexcept
{
    operator delete(p);
}

SITE void site_forwarded()
{
    void *volatile p = operator new[](100);
    operator delete[](p);
    p = operator new(200, std::nothrow);
    operator delete(p, std::nothrow);
    p = operator new[](300);
    p = operator new(400);
}

int main()
{
    int n = news, d = deletes;
    site_forwarded();
    CHECK(news - n == 4 && deletes - d == 2);
    puts("expect malloc site_forwarded 732 2");
    puts("ok");
}
