/* A program, or with PLUGIN a library, to be linked without .eh_frame_hdr. */
#include "../cases/case.h"

#include <string.h>

/* Looks like the start of unwind tables, and comes before the real ones. */
const _Alignas(8) unsigned char decoy[] = {
    16, 0, 0, 0, 0,  0, 0, 0, 1, 'z', 'R', 0, 1,  0x78, 16, 1, 0x1b, 0, 0, 0,
    16, 0, 0, 0, 24, 0, 0, 0, 0, 0,   0,   0, 16, 0,    0,  0, 0,    0, 0, 0,
};

/* It ends in a jump, so only the report can restore its frame. */
static SITE void *site_wrapper(size_t bytes)
{
    return malloc(bytes);
}

/* Its section puts it first in the code, though not in the tables. */
static __attribute__((section(".text.unlikely"))) SITE void site_inner(void)
{
    CHECK(site_wrapper(70000));
}

SITE void site_outer(void)
{
    site_inner();
    KEEP(decoy);
}

#ifdef HUGE_CONSTANTS
const char constants[96 << 20] = {1};

__attribute__((destructor)) static void check_mostly_untouched(void)
{
    char sizes[128] = "";
    CHECK(fgets(sizes, sizeof sizes, fopen("/proc/self/statm", "r")));
    CHECK(strtoul(strchr(sizes, ' '), NULL, 10) * PAGE < sizeof constants / 2);
}
#endif

#ifndef PLUGIN
/* With a library, which it loads twice, the second time at another address. */
int main(int count, char **arguments)
{
    for (int round = 0; round < 2 && count > 1; round++) {
        void *library = dlopen(arguments[1], RTLD_NOW);
        CHECK(library);
        void (*call)(void) = dlsym(library, "site_outer");
        call();
        CHECK(dlclose(library) == 0);
        void *page = (void *)((uintptr_t)call & -PAGE);
        CHECK(mmap(page, PAGE, PROT_NONE, ANON | MAP_FIXED_NOREPLACE, -1, 0) == page);
    }
    if (count == 1)
        site_outer();
    return 0;
}
#endif
