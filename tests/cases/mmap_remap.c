/* mremap shrinks, grows, moves, overwrites and duplicates mappings. Each mmap and its mremap
 * share a function, so the numbers hold whichever of the two calls is named the owner. */
#include "case.h"

static char *mapped(void *p)
{
    CHECK(p != MAP_FAILED);
    return p;
}

#define MAP(pages, prot) mapped(mmap(NULL, (pages)*PAGE, prot, ANON, -1, 0))
static size_t extra_pages;

SITE void site_shrink(void)
{
    mapped(mremap(MAP(10, RW), 10 * PAGE, 2 * PAGE + 1, 0));
}

SITE void site_none_grown(void)
{
    mapped(mremap(MAP(2, PROT_NONE), 2 * PAGE, 50 * PAGE, MREMAP_MAYMOVE));
}

SITE char *site_victim(void)
{
    return MAP(10, RW);
}

SITE void site_grow(void)
{
    char *p = MAP(1, RW);
    *p = 'g';
    for (size_t n = 1; n < 1024; n *= 2)
        p = mapped(mremap(p, n * PAGE, 2 * n * PAGE, MREMAP_MAYMOVE));
    CHECK(*p == 'g');
}

SITE void site_middle(void)
{ /* pages 2..4 of 8 move away and become 6 */
    char *p = MAP(8, PROT_NONE);
    CHECK(!mprotect(p + 2 * PAGE, 3 * PAGE, RW));
    CHECK(mapped(mremap(p + 2 * PAGE, 2 * PAGE, 6 * PAGE, MREMAP_MAYMOVE)) != p + 2 * PAGE);
}

SITE void site_fixed(char *to)
{
    CHECK(mremap(MAP(3, PROT_NONE), 3 * PAGE, 4 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

SITE void site_duplicate(void)
{ /* an old size of zero makes a second view of shared memory */
    char *p = mapped(mmap(NULL, 2 * PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    if (mremap(p, 0, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED)
        extra_pages += 2;
    p = MAP(3, RW);
    extra_pages += 3;
    if (mremap(p, 3 * PAGE, 3 * PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL) != MAP_FAILED)
        extra_pages += 3;
}

int main(void)
{
    site_shrink();
    site_grow();
    site_none_grown();
    site_middle();
    site_fixed(site_victim() + 2 * PAGE);
    site_duplicate();
    printf("expect mmap site_shrink %zu %zu\n", 3 * PAGE, 3 * PAGE);
    printf("expect mmap site_grow %zu %zu\n", 1024 * PAGE, 1024 * PAGE);
    printf("expect mmap site_none_grown %zu 0\n", 50 * PAGE);
    printf("expect mmap site_middle %zu %zu\n", 12 * PAGE, 7 * PAGE);
    printf("expect mmap site_victim %zu %zu\n", 6 * PAGE, 6 * PAGE);
    printf("expect mmap site_fixed %zu 0\n", 4 * PAGE);
    printf("expect mmap site_duplicate %zu %zu\n", (2 + extra_pages) * PAGE,
           (2 + extra_pages) * PAGE);
    puts("ok");
}
