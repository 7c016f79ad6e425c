/* Calls each standard entry point once. An allocator may build one on another, yet each block is
 * one allocation, of the size that the program asked for. */
#include "case.h"

#include <malloc.h>
#include <new>

static const std::align_val_t alignment{64};

static void *got(void *block)
{
    CHECK(block);
    KEEP(block);
    return block;
}

SITE void site_c()
{
    void *block = nullptr;
    free(got(malloc(1)));
    free(got(calloc(2, 1)));
    free(got(realloc(got(realloc(nullptr, 4)), 8)));
    free(got(reallocarray(nullptr, 4, 4)));
    free(got(memalign(64, 32)));
    free(got(aligned_alloc(64, 64)));
    free(got(valloc(128)));
    CHECK(posix_memalign(&block, 64, 256) == 0);
    free(got(block));
    KEEP(0);
}

SITE void site_cxx()
{
    operator delete(got(operator new(0)));
    operator delete(got(operator new(1)), std::nothrow);
    operator delete[](got(operator new[](2)));
    operator delete(got(operator new(4, std::nothrow)));
    operator delete[](got(operator new[](8, std::nothrow)), std::nothrow);
    operator delete(got(operator new(16, alignment)), alignment);
    operator delete[](got(operator new[](32, alignment)), alignment, std::nothrow);
    operator delete(got(operator new(64, alignment, std::nothrow)), alignment, std::nothrow);
    operator delete[](got(operator new[](1 << 20)));
    KEEP(0);
}

int main()
{
    site_c();
    site_cxx();
    puts("expect total site_c 511 9");
    puts("expect malloc site_c 0 0");
    printf("expect total site_cxx %d 9\n", 127 + (1 << 20));
    puts("expect malloc site_cxx 0 0");
    puts("ok");
}
