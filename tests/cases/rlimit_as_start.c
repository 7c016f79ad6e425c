/* Execs itself under a 256 MiB address-space limit, as "ulimit -v" would, and then needs
 * half of that for itself. */
#include "case.h"

#include <sys/resource.h>

SITE void site_blocks(void)
{
    for (int i = 0; i < 10000; i++) {
        leak(100);
    }
}

SITE void site_half(void)
{
    CHECK(mmap(NULL, 128 << 20, RW, ANON, -1, 0) != MAP_FAILED);
}

int main(int argc, char **argv)
{
    if (argc == 1) {
        struct rlimit limit = {256 << 20, 256 << 20};
        const char *self = self_path();
        CHECK(!setrlimit(RLIMIT_AS, &limit));
        execl(self, argv[0], "limited", (char *)NULL);
        CHECK(!"exec");
    }
    site_blocks();
    site_half();
    puts("expect malloc site_blocks 1000000 10000");
    puts("expect mmap site_half 134217728 134217728");
    puts("ok");
}
