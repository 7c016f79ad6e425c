/* Trades blocks between the standard entry points and jemalloc's own. */
#include "case.h"

#include <jemalloc/jemalloc.h>

static void *volatile block;

SITE void site_freed(void)
{
    dallocx(block = malloc(100), 0);
    sdallocx(block = malloc(200), 200, 0);
    free(block = mallocx(300, MALLOCX_ZERO | MALLOCX_ALIGN(256)));
    CHECK(!mallocx(too_big, 0));
}

SITE void site_first_owner(size_t bytes)
{
    CHECK(block = mallocx(bytes, 0));
}

SITE void site_moved(void)
{
    CHECK(block = rallocx(block, 7000, 0));
}

/* Both sizes are in one class, so the block can always grow in place. */
SITE void site_in_place(void)
{
    CHECK(xallocx(block, 120, 0, 0) >= 120);
}

SITE void site_failed(void)
{
    CHECK(xallocx(block, 1 << 20, 0, 0) < 1 << 20);
    CHECK(!rallocx(block, too_big, 0));
}

int main(void)
{
    site_freed();
    site_first_owner(10);
    site_moved();
    site_first_owner(113);
    site_in_place();
    site_first_owner(64);
    site_failed();
    CHECK(sallocx(block, 0) == 64); /* nothing was added to the size */
    puts("expect malloc site_freed 0 0");
    puts("expect total site_freed 600 3");
    puts("expect malloc site_first_owner 64 1");
    puts("expect malloc site_moved 7000 1");
    puts("expect malloc site_in_place 120 1");
    puts("expect total site_failed 0 0");
    puts("ok");
}
