/* For forwarding_allocator.c. */
#include "case.h"

static void *volatile block;

SITE void site_forwarded(void)
{
    free(block = malloc(64));
    CHECK(block = malloc(64));
}

int main(void)
{
    free(block = malloc(64)); /* the allocator starts, and asks libc for memory */
    site_forwarded();
    puts("expect malloc site_forwarded 64 1");
    puts("expect total site_forwarded 128 2");
    puts("ok");
}
