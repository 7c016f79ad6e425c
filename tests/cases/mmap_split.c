/* Cuts mappings up with partial munmap and MAP_FIXED overlays, uses lengths that are not page
 * multiples (the kernel rounds them up), and maps a file and shared memory. */
#include "case.h"

#define MAPPER(name, call)                                                                         \
    SITE char *name(char *at, size_t n, int prot, int flags, int fd)                               \
    {                                                                                              \
        char *p = call(at, n, prot, flags, fd, 0);                                                 \
        CHECK(p != MAP_FAILED);                                                                    \
        return p;                                                                                  \
    }
MAPPER(site_trimmed, mmap)
MAPPER(site_under, mmap)
MAPPER(site_over, mmap)
MAPPER(site_buried, mmap)
MAPPER(site_swept, mmap)
MAPPER(site_unaligned, mmap)
MAPPER(site_file, mmap64)
MAPPER(site_shared, mmap)
MAPPER(site_comb, mmap)

int main(void)
{
    size_t page = PAGE;
    char *p = site_trimmed(NULL, 20 * page, RW, ANON, -1);
    CHECK(!munmap(p, 2 * page) && !munmap(p + 17 * page, 3 * page) &&
          !munmap(p + 8 * page, 4 * page));

    p = site_under(NULL, 30 * page, RW, ANON, -1);
    site_buried(p + 6 * page, 2 * page, RW, ANON | MAP_FIXED, -1);
    site_over(p + 5 * page, 5 * page, PROT_NONE, ANON | MAP_FIXED, -1);
    site_over(p + 9 * page, 3 * page, RW, ANON | MAP_FIXED, -1);
    site_swept(p + 21 * page, 2 * page, RW, ANON | MAP_FIXED, -1);
    site_swept(p + 24 * page, page, PROT_NONE, ANON | MAP_FIXED, -1);
    CHECK(!munmap(p + 20 * page, 6 * page)); /* five pieces, two owners */

    site_unaligned(NULL, 1, RW, ANON, -1);
    p = site_unaligned(NULL, 4 * page + 1, PROT_NONE, ANON, -1);
    CHECK(!mprotect(p, page + 1, RW) && !munmap(p + 4 * page, 1));

    int fd = memfd_create("file", 0);
    CHECK(fd >= 0 && !ftruncate(fd, 3 * page));
    site_file(NULL, 3 * page, PROT_READ, MAP_PRIVATE, fd);
    site_file(NULL, 3 * page, RW, MAP_SHARED, fd);
    close(fd);
    site_shared(NULL, 7 * page, RW, MAP_SHARED | MAP_ANONYMOUS, -1);

    p = site_comb(NULL, 4000 * page, RW, ANON, -1);
    for (int i = 0; i < 2000; i++)
        CHECK(!munmap(p + (size_t)(i * 7 % 2000) * 2 * page, page));

    printf("expect mmap site_trimmed %zu %zu\n", 11 * page, 11 * page);
    printf("expect mmap site_under %zu %zu\n", 17 * page, 17 * page);
    printf("expect mmap site_over %zu %zu\n", 7 * page, 3 * page);
    puts("expect mmap site_buried 0 0");
    puts("expect mmap site_swept 0 0");
    printf("expect mmap site_unaligned %zu %zu\n", 5 * page, 3 * page);
    printf("expect mmap site_file %zu %zu\n", 6 * page, 6 * page);
    printf("expect mmap site_shared %zu %zu\n", 7 * page, 7 * page);
    printf("expect mmap site_comb %zu %zu\n", 2000 * page, 2000 * page);
    puts("ok");
}
