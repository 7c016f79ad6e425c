#include "entries.h"

#include "../entry_sizes.h"

const struct nmt_entry_point nmt_entry_points[] = {
#define ENTRY(name, kind, bytes) {#name, kind, #bytes},
#include "entries.def"
};

const size_t nmt_entry_point_count = NMT_COUNT_OF(nmt_entry_points);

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
