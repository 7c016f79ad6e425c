/* The one hash function. Not for keys that an adversary chooses. */
#ifndef NMT_BASE_HASH_H
#define NMT_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* A bijection in which every bit of the result depends on every bit of value. */
static inline uint64_t nmt_mix(uint64_t value)
{
    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    value = (value ^ value >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return value ^ value >> 32;
}

static inline uint64_t nmt_hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    const char *at = (const char *)bytes;
    uint64_t hash = nmt_mix(seed + length), word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        __builtin_memcpy(&word, at, sizeof word);
        hash = nmt_mix(hash ^ word);
    }
    for (word = 0; length > 0; length--)
        word = word << 8 | (uint8_t)*at++;
    return nmt_mix(hash ^ word);
}

#endif
