/* Allocations from call stacks that nmt has not seen, which drive it into its slow paths. */
#ifndef NMT_TESTS_NEW_STACKS_H
#define NMT_TESTS_NEW_STACKS_H

#include "case.h"

/* Keeps a block of 8 bytes. Each path above 0 gives another stack. */
static OWN_FRAME void leak_by_path(unsigned path)
{
    if (path == 1) {
        leak(8);
    } else if (path % 2) {
        leak_by_path(path / 2);
        KEEP(1);
    } else {
        leak_by_path(path / 2);
        KEEP(2);
    }
}

#endif
