/* Bounded reading of DWARF's integers. A read past the end yields 0, marks the cursor as failed
 * and leaves it at the end, so a parser may check once, after its last read. */
#ifndef NMT_ARCH_COMMON_CURSOR_H
#define NMT_ARCH_COMMON_CURSOR_H

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cursor {
    const uint8_t *at, *end;
    bool failed;
};

NMT_INLINE size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

NMT_INLINE uint64_t cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

/* Splits off the next bytes as a cursor of their own. */
NMT_INLINE struct cursor cursor_take(struct cursor *cursor, uint64_t bytes)
{
    if (NMT_UNLIKELY(bytes > cursor_left(cursor))) {
        cursor_fail(cursor);
        return *cursor;
    }
    cursor->at += bytes;
    return (struct cursor){cursor->at - bytes, cursor->at, cursor->failed};
}

/* bytes is a constant, at most 8. */
NMT_INLINE uint64_t cursor_fixed(struct cursor *cursor, size_t bytes)
{
    if (NMT_UNLIKELY(bytes > cursor_left(cursor)))
        return cursor_fail(cursor);
    uint64_t value = 0;
    __builtin_memcpy(&value, cursor->at, bytes);
    cursor->at += bytes;
    return value;
}

NMT_INLINE uint8_t cursor_byte(struct cursor *cursor)
{
    return (uint8_t)cursor_fixed(cursor, 1);
}

/* Consumes the next byte only if it is the expected one. */
NMT_INLINE bool cursor_accept(struct cursor *cursor, uint8_t expected)
{
    bool found = cursor_left(cursor) > 0 && *cursor->at == expected;
    cursor->at += found;
    return found;
}

NMT_INLINE uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (NMT_LIKELY(byte < 0x80))
            return is_signed && (byte & 0x40) ? value | UINT64_MAX << 7 << shift : value;
    }
    return cursor_fail(cursor);
}

NMT_INLINE uint64_t cursor_uleb(struct cursor *cursor)
{
    return cursor_leb(cursor, false);
}

/* In two's complement, so that arithmetic on corrupt values wraps. */
NMT_INLINE uint64_t cursor_sleb(struct cursor *cursor)
{
    return cursor_leb(cursor, true);
}

#endif
