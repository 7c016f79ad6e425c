/* mprotect across an unmapped hole fails with ENOMEM, yet Linux has already changed the pages
 * before the hole. The expected number is what the kernel really left readable. */
#include "case.h"

#include <errno.h>

SITE char *site_holed(void)
{
    char *p = mmap(NULL, 9 * PAGE, PROT_NONE, ANON, -1, 0);
    CHECK(p != MAP_FAILED);
    return p;
}

int main(void)
{
    int fds[2];
    size_t readable = 0;
    CHECK(!pipe(fds));
    char *p = site_holed();
    CHECK(!munmap(p + 4 * PAGE, PAGE));
    CHECK(mprotect(p, 9 * PAGE, RW) == -1 && errno == ENOMEM);
    for (int i = 0; i < 9; i++)
        readable += i != 4 && write(fds[1], p + i * PAGE, 1) == 1;
    printf("expect mmap site_holed %zu %zu\nok\n", 8 * PAGE, readable * PAGE);
}
