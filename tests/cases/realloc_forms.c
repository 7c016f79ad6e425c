/* realloc and reallocarray from NULL, to zero, growing, shrinking and failing.
 * A resized block belongs to the last successful caller; a failed call changes nothing. */
#include "case.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

static volatile size_t zero;
static void *volatile null, *volatile block;

SITE void site_from_null(void)
{
    CHECK(block = realloc(null, 201));
}

SITE void site_first_owner(size_t n)
{
    CHECK(block = malloc(n));
    memset(block, 'a', n);
}

SITE void site_survivor(void)
{
    CHECK(block = malloc(205));
}

SITE void site_same_size(void)
{
    CHECK(block = realloc(block, 204));
}

SITE void site_shrink(void)
{
    CHECK(block = realloc(block, 203));
}

SITE void site_to_zero(void)
{
    free(realloc(block, zero));
    KEEP(0);
}

SITE void site_grow(void)
{
    for (size_t n = 32; n <= 4 << 20; n *= 2) {
        CHECK(block = realloc(block, n + 1));
        CHECK(((char *)block)[15] == 'a');
    }
}

SITE void site_array(void)
{
    CHECK(block = reallocarray(null, 10, 7));
    CHECK(block = reallocarray(block, 100, 7));
}

SITE void site_failed(void)
{
    errno = 0;
    CHECK(!realloc(block, too_big) && errno == ENOMEM);
    errno = 0;
    CHECK(!reallocarray(block, too_big, 4) && errno == ENOMEM);
    errno = 0; /* this product wraps round to exactly zero */
    CHECK(!reallocarray(block, SIZE_MAX / 2 + 1 + zero, 2) && errno == ENOMEM);
}

int main(void)
{
    site_from_null();
    site_first_owner(16);
    site_grow();
    site_first_owner(1 << 20);
    site_shrink();
    site_first_owner(204);
    site_same_size();
    site_first_owner(300);
    site_to_zero();
    site_array();
    site_survivor();
    site_failed();
    puts("expect malloc site_from_null 201 1");
    puts("expect malloc site_first_owner 0 0");
    puts("expect malloc site_grow 4194305 1");
    puts("expect malloc site_shrink 203 1");
    puts("expect malloc site_same_size 204 1");
    puts("expect malloc site_to_zero 0 0");
    puts("expect malloc site_array 700 1");
    puts("expect malloc site_survivor 205 1");
    puts("expect malloc site_failed 0 0");
    puts("ok");
}
