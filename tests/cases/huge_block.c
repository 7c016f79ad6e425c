/* Untouched blocks over 4 GiB and a 1 TiB reservation, to catch sizes kept in 32 bits.
 * Where the system refuses one, it is left out of the expected numbers. */
#include "case.h"

static void *volatile block;

SITE int site_kept(size_t n)
{
    return (block = malloc(n)) != NULL;
}

SITE void site_freed(size_t n)
{
    block = malloc(n);
    free(block);
    KEEP(0);
}

SITE int site_reserved(size_t n)
{
    char *p = mmap(NULL, n, PROT_NONE, ANON | MAP_NORESERVE, -1, 0);
    if (p == MAP_FAILED)
        return 0;
    CHECK(!mprotect(p + n / 2, n / 128, PROT_READ));
    return 1;
}

int main(void)
{
    if (sizeof(size_t) >= 8) {
        size_t n = (size_t)((1ull << 32) + 12345), span = (size_t)(1ull << 40);
        site_freed(n + 1);
        int kept = site_kept(n), mapped = site_reserved(span);
        printf("expect malloc site_kept %zu %d\n", kept * n, kept);
        puts("expect malloc site_freed 0 0");
        printf("expect mmap site_reserved %zu %zu\n", mapped * span, mapped * span / 128);
    }
    puts("ok");
}
