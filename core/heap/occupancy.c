#include "heap/occupancy.h"

_Atomic uint16_t nmt_occupants[NMT_OCCUPANCY_SLOTS];

void nmt_occupy(uint64_t start, uint64_t bytes, uint16_t occupant)
{
    const uint64_t first = start / NMT_OCCUPANCY_BYTES;
    const uint64_t count = (start + bytes - 1) / NMT_OCCUPANCY_BYTES - first + 1;
    for (uint64_t i = 0; i < NMT_MIN(count, NMT_OCCUPANCY_SLOTS); i++) {
        _Atomic uint16_t *slot = &nmt_occupants[(first + i) % NMT_OCCUPANCY_SLOTS];
        uint16_t before = nmt_load(slot);
        if (before == 0 && atomic_compare_exchange_strong(slot, &before, occupant))
            continue;
        if (before != occupant && before != NMT_ANY_OCCUPANT)
            nmt_store(slot, NMT_ANY_OCCUPANT);
    }
}
