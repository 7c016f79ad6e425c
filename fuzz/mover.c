/* The instruction mover on any bytes: what it moves must do what the original does on the CPU. */
#include "target.h"
#include "tests/embedded/stepper.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#ifdef __x86_64__
    if (size > 1 && step_original_and_moved(data + 1, size - 1, data[0]) == MOVE_WRONG)
        abort();
#else
    (void)data, (void)size;
#endif
    return 0;
}
