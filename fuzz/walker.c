/* The stack walker on garbage: it must not fault, and reusing outer frames must change nothing. */
#include "target.h"
#include "tests/walker/garbage_stacks.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct garbage_results results = {0};
    walk_garbage(data, size, &results);
    if (results.disagreements != 0)
        abort();
    return 0;
}
