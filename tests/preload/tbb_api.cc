// TBB's allocator, by its own functions and through libtbb, which takes them from a handle.
#include "case.h"

#include <tbb/cache_aligned_allocator.h>
#include <tbb/scalable_allocator.h>

static void *volatile block;

SITE void site_freed()
{
    scalable_free(block = scalable_malloc(1));
    scalable_free(block = scalable_realloc(scalable_calloc(2, 1), 4));
    scalable_aligned_free(block = scalable_aligned_realloc(scalable_aligned_malloc(8, 64), 16, 64));
    CHECK(!scalable_realloc(scalable_malloc(32), 0));
    free(block = malloc(64));
    KEEP(0);
}

SITE void site_kept()
{
    void *aligned;
    CHECK(scalable_posix_memalign(&aligned, 128, 3000) == 0);
    KEEP(tbb::cache_aligned_allocator<char>().allocate(500));
}

int main()
{
    tbb::cache_aligned_allocator<char> first_use;
    first_use.deallocate(first_use.allocate(1), 1);
    site_freed();
    site_kept();
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 127 7");
    puts("expect malloc site_kept 3500 2");
    puts("ok");
}
