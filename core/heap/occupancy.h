/* Tells at a glance that nothing else which is counted can lie at the address of a pool's block.
 *
 * For each MiB of addresses, modulo 64 GiB, it keeps who has ever had memory there: nobody, one
 * pool, or anyone. A mark is made before the memory is handed on, so the allocator orders it. */
#ifndef NMT_HEAP_OCCUPANCY_H
#define NMT_HEAP_OCCUPANCY_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>

#define NMT_OCCUPANCY_BYTES (UINT64_C(1) << 20)
#define NMT_OCCUPANCY_SLOTS (1u << 16)
#define NMT_ANY_OCCUPANT    UINT16_MAX

extern NMT_HIDDEN _Atomic uint16_t nmt_occupants[NMT_OCCUPANCY_SLOTS];

NMT_INLINE uint16_t nmt_occupant_at(uint64_t address)
{
    return nmt_load_plain(&nmt_occupants[address / NMT_OCCUPANCY_BYTES % NMT_OCCUPANCY_SLOTS]);
}

/* Whether nmt_occupy() has nothing to add. */
NMT_INLINE bool nmt_is_open_to_anyone(uint64_t start, uint64_t bytes)
{
    return NMT_LIKELY(bytes <= NMT_OCCUPANCY_BYTES &&
                      (nmt_occupant_at(start) & nmt_occupant_at(start + bytes - 1)) ==
                          NMT_ANY_OCCUPANT);
}

/* bytes is not 0. */
void nmt_occupy(uint64_t start, uint64_t bytes, uint16_t occupant);

#endif
