/* Writers and readers of regions, interleaved as the input says. */
#include "region/player.h"
#include "target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    play_bytes(data, size, true, &(struct play_counts){0});
    return 0;
}
