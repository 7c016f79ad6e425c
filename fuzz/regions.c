/* Region operations on one thread, against the model. */
#include "region/player.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play_bytes(data, size, false, &(struct play_counts){0});
    return 0;
}
