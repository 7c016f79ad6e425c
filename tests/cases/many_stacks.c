/* Allocates from 200000 distinct call stacks, spelt as six base-8 digits, and keeps every
 * 16th block. The digit 7 has a name of its own, so merged stacks show up. */
#include "case.h"

enum { STACKS = 200000, DIGITS = 6 };
typedef void Step(unsigned path, int left, int keep);
static Step *const steps[8];

SITE void site_leaf(int keep)
{
    void *p = malloc(24);
    CHECK(p);
    KEEP(p);
    if (!keep)
        free(p);
    KEEP(0);
}

#define STEP(name)                                                                                 \
    SITE void name(unsigned path, int left, int keep)                                              \
    {                                                                                              \
        if (left)                                                                                  \
            steps[path % 8](path / 8, left - 1, keep);                                             \
        else                                                                                       \
            site_leaf(keep);                                                                       \
        KEEP(0);                                                                                   \
    }
STEP(digit0)
STEP(digit1)
STEP(digit2)
STEP(digit3)
STEP(digit4)
STEP(digit5)
STEP(digit6)
STEP(site_seven)
STEP(root)
static Step *const steps[8] = {digit0, digit1, digit2, digit3, digit4, digit5, digit6, site_seven};

int main(void)
{
    int kept = 0, sevens = 0;
    for (unsigned path = 0; path < STACKS; path++) {
        int keep = path * 2654435761u >> 28 == 0, seven = 0;
        root(path, DIGITS, keep);
        for (unsigned rest = path; rest; rest /= 8)
            seven |= rest % 8 == 7;
        kept += keep;
        sevens += keep && seven;
    }
    printf("expect malloc site_leaf %d %d\n", 24 * kept, kept);
    printf("expect malloc site_seven %d %d\n", 24 * sevens, sevens);
    puts("ok");
}
