/* Allocates every 100 levels of a recursion 10000 deep. Only the innermost frames have to be
 * kept, except for one root 24 frames up; a recursive function counts each block once. */
#include "case.h"

SITE void site_leaf(void)
{
    leak(20);
}

SITE void site_recurse(int depth)
{
    if (depth % 100 == 0)
        site_leaf();
    if (depth)
        site_recurse(depth - 1);
    KEEP(0);
}

SITE void site_near_root(void)
{
    site_recurse(22);
    KEEP(0);
}

int main(void)
{
    site_recurse(10000);
    site_near_root();
    puts("expect malloc site_leaf 2040 102");
    puts("expect malloc site_recurse 2040 102");
    puts("expect malloc site_near_root 20 1");
    puts("ok");
}
