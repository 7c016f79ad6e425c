#include "stack/sampler.h"

#include "base/hash.h"
#include "ledger/sampling.h"

enum { FRACTION_BITS = 26 };

/* -ln(x / 2^64) in fixed point, by repeated squaring. A hook must leave the floating-point flags
 * alone, and the tracker loads no libm. */
static uint64_t negative_log(uint64_t x)
{
    const uint64_t ln_2 = 2977044472; /* times 2^32 */
    unsigned zeros = (unsigned)__builtin_clzll(x);
    uint64_t mantissa = x << zeros >> 32, fraction = 0; /* from 1 to 2, times 2^31 */
    for (int bit = 0; bit < FRACTION_BITS; bit++) {
        mantissa = mantissa * mantissa >> 31;
        fraction = 2 * fraction + (mantissa >> 32);
        mantissa >>= mantissa >> 32;
    }
    return (((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction) * (ln_2 >> 1) >> 31;
}

/* The time at which tracking began is the seed, so no two processes draw alike. */
static int64_t draw_gap(struct nmt_shard *shard)
{
    const struct nmt_ledger_header *header = nmt_header();
    uint64_t seed = nmt_mix(nmt_load(&header->started_unix_ns)) + shard->number;
    uint64_t random = nmt_mix(nmt_mix(seed) + ++shard->draws);
    return (int64_t)(negative_log(random | 1) * header->sample_bytes >> FRACTION_BITS);
}

void nmt_sampler_restart(struct nmt_shard *shard)
{
    if (shard->level == NMT_LEVEL_SAMPLED)
        shard->bytes_until_stack = draw_gap(shard);
    else
        shard->bytes_until_stack = shard->level == NMT_LEVEL_DETAIL ? -1 : INT64_MAX;
}

bool nmt_sampler_takes(struct nmt_shard *shard, uint64_t bytes, unsigned *size_class)
{
    uint64_t offset = (uint64_t)shard->bytes_until_stack + bytes; /* of the sample in the block */
    nmt_sampler_restart(shard);
    *size_class = shard->level == NMT_LEVEL_SAMPLED ? nmt_size_class(bytes) : 0;
    return shard->level == NMT_LEVEL_DETAIL || offset < nmt_class_least_bytes(*size_class);
}
