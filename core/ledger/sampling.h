/* What the writers and the readers of sampled sites agree on.
 *
 * The gaps between samples, in bytes, are exponential with a mean of R. So a block of s bytes holds
 * a sample with probability 1 - exp(-s / R), whatever came before it. nmt uses only a sample that
 * lies within the least size of the block's class, and keeps a site for each class. All blocks of a
 * site then had the same chance: it counts them as they are, and a reader divides by that chance.
 */
#ifndef NMT_LEDGER_SAMPLING_H
#define NMT_LEDGER_SAMPLING_H

#include "base/compiler.h"

#include <stdint.h>

#define NMT_MAX_SIZE_CLASS 127

/* Four for each doubling. Only 0 bytes have the class 0. */
static inline unsigned nmt_size_class(uint64_t bytes)
{
    unsigned shift = 61 - (unsigned)__builtin_clzll(bytes | 4);
    return (unsigned)NMT_MIN(4 * shift + (bytes >> shift), NMT_MAX_SIZE_CLASS);
}

static inline uint64_t nmt_class_least_bytes(unsigned size_class)
{
    return size_class < 4 ? size_class : (uint64_t)(4 + size_class % 4) << (size_class / 4 - 1);
}

#endif
