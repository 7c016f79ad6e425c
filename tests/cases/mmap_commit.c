/* Reserves with PROT_NONE, then commits and uncommits overlapping ranges with mprotect from
 * another function. The bytes stay with the reserving site; madvise changes nothing. */
#include "case.h"

static char *base, *pair;

SITE void site_reserve(void)
{
    CHECK((base = mmap(NULL, 100 * PAGE, PROT_NONE, ANON, -1, 0)) != MAP_FAILED);
}

SITE void site_left(void)
{
    CHECK((pair = mmap(NULL, 8 * PAGE, PROT_NONE, ANON, -1, 0)) != MAP_FAILED);
}

SITE void site_right(void)
{
    CHECK(mmap(pair + 4 * PAGE, 4 * PAGE, PROT_NONE, ANON | MAP_FIXED, -1, 0) != MAP_FAILED);
}

SITE void site_protect(char *p, size_t first, size_t pages, int prot)
{
    CHECK(!mprotect(p + first * PAGE, pages * PAGE, prot));
}

int main(void)
{
    site_reserve();
    site_protect(base, 10, 20, RW);        /* 10..30 */
    site_protect(base, 20, 20, RW);        /* 10..40 */
    site_protect(base, 20, 20, PROT_READ); /* still committed */
    site_protect(base, 15, 5, PROT_NONE);  /* 10..15, 20..40 */
    site_protect(base, 50, 10, PROT_NONE); /* never was committed */
    site_protect(base, 70, 0, RW);         /* empty */
    site_protect(base, 99, 1, PROT_READ);
    base[10 * PAGE] = 1;
    CHECK(!madvise(base + 10 * PAGE, 5 * PAGE, MADV_DONTNEED));

    site_left();
    site_right();
    site_protect(pair, 3, 3, RW); /* one call across two owners */

    void *heap; /* memory that no mmap call of ours reserved */
    CHECK(!posix_memalign(&heap, PAGE, PAGE));
    site_protect(heap, 0, 1, PROT_NONE);
    site_protect(heap, 0, 1, RW);
    free(heap);

    printf("expect mmap site_reserve %zu %zu\n", 100 * PAGE, 26 * PAGE);
    printf("expect mmap site_left %zu %zu\n", 4 * PAGE, 1 * PAGE);
    printf("expect mmap site_right %zu %zu\n", 4 * PAGE, 2 * PAGE);
    puts("expect mmap site_protect 0 0");
    puts("ok");
}
