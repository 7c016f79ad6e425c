/* An executable that exports an allocator's names is not taken for that allocator as a whole. */
#include "case.h"

void *mi_malloc(size_t bytes)
{
    (void)bytes;
    return NULL;
}

void mi_free(void *block)
{
    KEEP(block);
}

SITE void site_mapped(void)
{
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
}

int main(void)
{
    CHECK(dlsym(RTLD_DEFAULT, "mi_free") == (void *)mi_free);
    site_mapped();
    printf("expect mmap site_mapped %zu %zu\nok\n", PAGE, PAGE);
}
