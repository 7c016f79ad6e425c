#include "leaks/pointers.h"

#include <string.h>

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint32_t half_word_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

enum { WORD_BYTES = sizeof(uint64_t) };

static inline byte_vector load_bytes(const void *bytes)
{
    byte_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* Without a branch, and with as little as can be for the words that are no pointers. */
static size_t find_aligned(struct leak_pointer *out, const struct leak_index *index,
                           uint64_t address, const uint64_t *words, size_t count)
{
    const uint64_t mask = index->address_mask, lowest = index->lowest, limit = index->span + 1;
    uint16_t hits[LEAK_WORDS_AT_ONCE];
    size_t found = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        hits[found] = (uint16_t)i;
        found += (words[i] & mask) - lowest < limit;
    }
    for (size_t i = 0; i < found; i++)
        out[i] =
            (struct leak_pointer){address + (uint64_t)hits[i] * WORD_BYTES, words[hits[i]] & mask};
    return found;
}

/* There is room for a word's plain and mangled forms. Unaligned pointers cannot overlap, so there
 * are never more of those than words. */
static void insert(struct leak_pointers *found, struct leak_pointer pointer)
{
    if (found->count == NMT_COUNT_OF(found->at))
        return;
    size_t i = found->count++;
    for (; i > 0 && found->at[i - 1].place > pointer.place; i--)
        found->at[i] = found->at[i - 1];
    found->at[i] = pointer;
}

/* glibc XORs a pointer with its guard, and rotates that left by 17 bits. A pointer's top 16 bits
 * are 0, so the guard's show in that form. A plain pointer may look the same, and counts as well.
 */
static void find_mangled(struct leak_pointers *found, const struct leak_index *index,
                         uint64_t address, const uint64_t *words, size_t count)
{
    const uint32_t top_bits = 0xffff << 1, wanted = index->pointer_guard >> 47 & top_bits;
    half_word_vector hits = {0};
    size_t tried = 0;
#pragma GCC unroll 4
    for (; tried + 2 <= count; tried += 2)
        hits |=
            (half_word_vector)(((half_word_vector)load_bytes(words + tried) & top_bits) == wanted);
    for (size_t i = hits[0] | hits[2] ? 0 : tried; i < count; i++) {
        const uint64_t target = (words[i] >> 17 | words[i] << 47) ^ index->pointer_guard;
        if (target - index->lowest <= index->span)
            insert(found, (struct leak_pointer){address + i * WORD_BYTES, target});
    }
}

static void try_unaligned(struct leak_pointers *found, const struct leak_index *index,
                          uint64_t place, uint64_t target)
{
    if (target % WORD_BYTES != 0 || target >> 40 == 0 || target - index->lowest > index->span)
        return;
    const uint32_t block = leak_index_find(index, target);
    if (block != LEAK_NO_BLOCK && leak_block_address(index, block) == target)
        insert(found, (struct leak_pointer){place, target});
}

static void try_between(struct leak_pointers *found, const struct leak_index *index,
                        uint64_t address, uint64_t word, uint64_t next_word)
{
    for (unsigned bytes = 1; bytes < WORD_BYTES; bytes++)
        try_unaligned(found, index, address + bytes,
                      word >> 8 * bytes | next_word << (64 - 8 * bytes));
}

struct sieve {
    byte_vector lowest, span, excused;
};

/* Sixteen places are tried at once by their top five bytes. Two are 0, and the third is that of a
 * block's address; in the lowest terabyte that would be true of most small numbers. The next two
 * rule out a small number that follows zeros, unless a block lies where they too are 0. */
static inline word_vector sift(struct sieve sieve, const uint64_t *pair)
{
    const char *bytes = (const char *)pair;
    return (word_vector)((load_bytes(bytes + 5) - sieve.lowest <= sieve.span) &
                         ((load_bytes(bytes + 6) | load_bytes(bytes + 7)) == 0) &
                         ~((load_bytes(bytes + 3) | load_bytes(bytes + 4) | sieve.excused) == 0));
}

/* The first byte of each half is for an aligned place. */
static inline uint64_t unaligned_hits(uint64_t half)
{
    return half & UINT64_C(0x0101010101010100);
}

static void try_hits(struct leak_pointers *found, const struct leak_index *index, uint64_t address,
                     const uint64_t *pair, word_vector hits)
{
    for (size_t half = 0; half < 2; half++) {
        for (uint64_t left = unaligned_hits(hits[half]); left != 0; left &= left - 1) {
            const size_t offset = half * WORD_BYTES + (size_t)__builtin_ctzll(left) / 8;
            uint64_t target;
            memcpy(&target, (const char *)pair + offset, sizeof target);
            try_unaligned(found, index, address + offset, target);
        }
    }
}

static void find_unaligned(struct leak_pointers *found, const struct leak_index *index,
                           uint64_t address, const uint64_t *words, size_t count)
{
    enum { GROUP_WORDS = 32 }; /* that share one branch */
    const uint8_t highest = (uint8_t)((index->lowest + index->span) >> 40);
    const struct sieve sieve = {(byte_vector){0} + index->least_top_byte,
                                (byte_vector){0} + (uint8_t)(highest - index->least_top_byte),
                                (byte_vector){0} + (uint8_t)index->has_block_after_terabyte};
    if (found->end == address)
        try_between(found, index, address - WORD_BYTES, found->last_word, words[0]);
    const size_t sifted = (count - 1) & -(size_t)2; /* a pair needs the word after it */
    for (size_t start = 0; start < sifted; start += GROUP_WORDS) {
        const size_t end = NMT_MIN(start + GROUP_WORDS, sifted);
        word_vector hits = {0};
        for (size_t i = start; i < end; i += 2)
            hits |= sift(sieve, words + i);
        for (size_t i = start; unaligned_hits(hits[0] | hits[1]) != 0 && i < end; i += 2)
            try_hits(found, index, address + i * WORD_BYTES, words + i, sift(sieve, words + i));
    }
    if (sifted + 1 < count)
        try_between(found, index, address + sifted * WORD_BYTES, words[sifted], words[sifted + 1]);
}

void leak_pointers_find(struct leak_pointers *found, const struct leak_index *index,
                        uint64_t address, const uint64_t *words, size_t count)
{
    found->count = find_aligned(found->at, index, address, words, count);
    if (index->pointer_guard != 0)
        find_mangled(found, index, address, words, count);
    if (index->least_top_byte != 0)
        find_unaligned(found, index, address, words, count);
    found->last_word = words[count - 1];
    found->end = address + count * WORD_BYTES;
}
