/* Allocates and maps from .preinit_array: before any library's constructor has run,
 * and before libc has set environ, so getenv still finds nothing. */
#include "case.h"

static void *volatile early, *volatile sink;

SITE void site_mapping(void)
{
    CHECK(mmap(NULL, PAGE, RW, ANON, -1, 0) != MAP_FAILED);
}

SITE void site_preinit(int argc, char **argv, char **envp)
{
    (void)argc, (void)argv, (void)envp;
    CHECK(early = malloc(500));
    CHECK(sink = malloc(501));
    site_mapping();
    KEEP(0);
}

__attribute__((section(".preinit_array"), used)) static void (*preinit)(int, char **,
                                                                        char **) = site_preinit;

SITE void site_in_main(void)
{
    CHECK(sink = malloc(502));
}

int main(void)
{
    if (early) { /* some C libraries never run .preinit_array */
        free(early);
        puts("expect malloc site_preinit 501 1");
        printf("expect mmap site_mapping %zu %zu\n", PAGE, PAGE);
    }
    site_in_main();
    puts("expect malloc site_in_main 502 1");
    puts("ok");
}
