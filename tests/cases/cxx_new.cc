/* Every form of operator new and operator delete. Aligned sizes are multiples of the
 * alignment, so the numbers are the same whether counted at new or at malloc. */
#include "case.h"

#include <new>
#include <stdint.h>

static const std::align_val_t A = std::align_val_t(128);

static void *got(void *p, size_t align = 16)
{
    void *volatile seen = p;
    CHECK(seen && (uintptr_t)seen % align == 0);
    return seen;
}

struct Counted {
    char bytes[10];
    ~Counted()
    {
        KEEP(this);
    }
};

void operator delete(void *, size_t) noexcept;
void operator delete[](void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;
void operator delete[](void *, size_t, std::align_val_t) noexcept;

SITE void site_plain_one()
{
    got(operator new(301));
}

SITE void site_plain_array()
{
    got(operator new[](302));
}

SITE void site_nothrow_one()
{
    got(operator new(303, std::nothrow));
}

SITE void site_nothrow_array()
{
    got(operator new[](304, std::nothrow));
}

SITE void site_aligned_one()
{
    got(operator new(128, A), 128);
}

SITE void site_aligned_array()
{
    got(operator new[](256, A), 128);
}

SITE void site_both_one()
{
    got(operator new(384, A, std::nothrow), 128);
}

SITE void site_both_array()
{
    got(operator new[](512, A, std::nothrow), 128);
}

SITE void site_cookie()
{
    got(new Counted[5], 1);
}

SITE void site_deleted()
{
    operator delete(got(operator new(40)));
    operator delete[](got(operator new[](41)));
    operator delete(got(operator new(42)), 42);
    operator delete[](got(operator new[](43)), 43);
    operator delete(got(operator new(44, std::nothrow)), std::nothrow);
    operator delete[](got(operator new[](45, std::nothrow)), std::nothrow);
    operator delete(got(operator new(0), 1));
    operator delete(got(operator new(1280, A), 128), A);
    operator delete[](got(operator new[](2560, A), 128), A);
    operator delete(got(operator new(3840, A), 128), 3840, A);
    operator delete[](got(operator new[](5120, A), 128), 5120, A);
    operator delete(got(operator new(6400, A, std::nothrow), 128), A, std::nothrow);
    operator delete[](got(operator new[](7680, A, std::nothrow), 128), A, std::nothrow);
    delete[] static_cast<Counted *>(got(new Counted[5], 1));
    operator delete(nullptr);
    KEEP(0);
}

int main()
{
    site_plain_one();
    site_plain_array();
    site_nothrow_one();
    site_nothrow_array();
    site_aligned_one();
    site_aligned_array();
    site_both_one();
    site_both_array();
    site_cookie();
    site_deleted();
    puts("expect malloc site_plain_one 301 1");
    puts("expect malloc site_plain_array 302 1");
    puts("expect malloc site_nothrow_one 303 1");
    puts("expect malloc site_nothrow_array 304 1");
    puts("expect malloc site_aligned_one 128 1");
    puts("expect malloc site_aligned_array 256 1");
    puts("expect malloc site_both_one 384 1");
    puts("expect malloc site_both_array 512 1");
    printf("expect malloc site_cookie %zu 1\n", 50 + sizeof(size_t));
    puts("expect malloc site_deleted 0 0");
    puts("ok");
}
