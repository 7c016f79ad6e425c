#include "leaks/pointers.h"

#include <string.h>

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

enum { WORD_BYTES = sizeof(uint64_t) };

/* glibc XORs a pointer with its guard, and rotates that left by 17 bits. Returns the next place. */
static NMT_NOINLINE struct leak_pointer *try_mangled(struct leak_pointer *next,
                                                     const struct leak_index *index, uint64_t place,
                                                     uint64_t word)
{
    *next = (struct leak_pointer){place, (word >> 17 | word << 47) ^ index->pointer_guard};
    return next + (next->target - index->lowest <= index->span);
}

/* A plain pointer may happen to look mangled, so a word counts in both forms. */
static size_t find_aligned(struct leak_pointer *out, const struct leak_index *index,
                           uint64_t address, const uint64_t *words, size_t count)
{
    /* A pointer's top 16 bits are 0, so the guard's show in the mangled form. 1 matches nothing. */
    const uint32_t top_bits = 0xffff << 1;
    const uint32_t mangled = index->pointer_guard != 0 ? index->pointer_guard >> 47 & top_bits : 1;
    const uint64_t mask = index->address_mask, lowest = index->lowest, span = index->span;
    struct leak_pointer *next = out;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const uint64_t word = words[i];
        if (NMT_UNLIKELY((word & top_bits) == mangled))
            next = try_mangled(next, index, address + i * WORD_BYTES, word);
        *next = (struct leak_pointer){address + i * WORD_BYTES, word & mask};
        next += (word & mask) - lowest <= span;
    }
    return (size_t)(next - out);
}

/* Pointers to blocks cannot overlap, so there are never more of these than words. */
static void try_unaligned(struct leak_pointers *found, const struct leak_index *index,
                          uint64_t place, uint64_t target)
{
    if (target % WORD_BYTES != 0 || target >> 40 == 0 || target - index->lowest > index->span ||
        found->count == NMT_COUNT_OF(found->at))
        return;
    const uint32_t block = leak_index_find(index, target);
    if (block == LEAK_NO_BLOCK || leak_block_address(index, block) != target)
        return;
    size_t i = found->count++;
    for (; i > 0 && found->at[i - 1].place > place; i--)
        found->at[i] = found->at[i - 1];
    found->at[i] = (struct leak_pointer){place, target};
}

static void try_between(struct leak_pointers *found, const struct leak_index *index,
                        uint64_t address, uint64_t word, uint64_t next_word)
{
    for (unsigned bytes = 1; bytes < WORD_BYTES; bytes++)
        try_unaligned(found, index, address + bytes,
                      word >> 8 * bytes | next_word << (64 - 8 * bytes));
}

static inline byte_vector load_bytes(const char *bytes)
{
    byte_vector vector;
    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

/* Sixteen places are tried at once by their top five bytes. Two are 0, and the third is that of a
 * block's address; in the lowest terabyte that would be true of most small numbers. The next two
 * rule out a small number that follows zeros, unless a block lies where they too are 0. */
static void find_unaligned(struct leak_pointers *found, const struct leak_index *index,
                           uint64_t address, const uint64_t *words, size_t count)
{
    const uint8_t lowest = index->least_top_byte;
    const uint8_t span = (uint8_t)((index->lowest + index->span) >> 40) - lowest;
    const byte_vector unaligned = (byte_vector)(word_vector){~UINT64_C(0xff), ~UINT64_C(0xff)};
    const byte_vector excused = (byte_vector){0} - (uint8_t)index->has_block_after_terabyte;
    if (found->end == address)
        try_between(found, index, address - WORD_BYTES, found->last_word, words[0]);
    size_t i = 0;
    for (; i + 2 < count; i += 2) {
        const char *bytes = (const char *)&words[i];
        const word_vector hits =
            (word_vector)((byte_vector)(load_bytes(bytes + 5) - lowest <= span) &
                          (byte_vector)((load_bytes(bytes + 6) | load_bytes(bytes + 7)) == 0) &
                          ((byte_vector)((load_bytes(bytes + 3) | load_bytes(bytes + 4)) != 0) |
                           excused) &
                          unaligned);
        if (NMT_LIKELY((hits[0] | hits[1]) == 0))
            continue;
        for (size_t half = 0; half < 2; half++) {
            for (uint64_t left = hits[half] & UINT64_MAX / 0xff; left != 0; left &= left - 1) {
                const size_t offset = half * WORD_BYTES + (size_t)__builtin_ctzll(left) / 8;
                uint64_t target;
                memcpy(&target, bytes + offset, sizeof target);
                try_unaligned(found, index, address + i * WORD_BYTES + offset, target);
            }
        }
    }
    for (; i + 1 < count; i++)
        try_between(found, index, address + i * WORD_BYTES, words[i], words[i + 1]);
}

void leak_pointers_find(struct leak_pointers *found, const struct leak_index *index,
                        uint64_t address, const uint64_t *words, size_t count)
{
    found->count = find_aligned(found->at, index, address, words, count);
    if (index->least_top_byte != 0)
        find_unaligned(found, index, address, words, count);
    found->last_word = words[count - 1];
    found->end = address + count * WORD_BYTES;
}
