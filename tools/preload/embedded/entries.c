#include "entries.h"

#include "base/compiler.h"

#include <stdint.h>
#include <string.h>

const struct nmt_entry_point nmt_entry_points[] = {
#define ENTRY(name, kind, bytes) {#name, kind, #bytes},
#include "entries.def"
};

const size_t nmt_entry_point_count = NMT_COUNT_OF(nmt_entry_points);

static size_t product(size_t count, size_t bytes_each)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, bytes_each, &bytes) ? SIZE_MAX : bytes;
}

static size_t text_bytes(uintptr_t text, size_t most_length)
{
    return text != 0 ? strnlen((const char *)text, NMT_MIN(most_length, PTRDIFF_MAX)) + 1 : 0;
}

size_t nmt_entry_point_bytes(const struct nmt_entry_point *entry, size_t a, size_t b, size_t c)
{
    enum { FIRST = __COUNTER__ + 1 };
    switch (entry - nmt_entry_points) {
// NOLINTBEGIN(bugprone-branch-clone)
#define ENTRY(name, kind, bytes)                                                                   \
    case __COUNTER__ - FIRST:                                                                      \
        return bytes;
// NOLINTEND(bugprone-branch-clone)
#include "entries.def"
    default:
        return 0;
    }
}
