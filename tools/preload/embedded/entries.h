/* The list in entries.def as a table, for the shim and for the planner. */
#ifndef NMT_PRELOAD_EMBEDDED_ENTRIES_H
#define NMT_PRELOAD_EMBEDDED_ENTRIES_H

#include <stddef.h>

/* What an entry point does with its arguments, a to f. */
enum nmt_entry_kind {
    NMT_ALLOCATES,
    NMT_ALLOCATES_OR_THROWS,
    NMT_ALIGNS, /* as posix_memalign() */
    NMT_RESIZES,
    NMT_RESIZES_OR_THROWS,
    NMT_RESIZES_OR_FREES,     /* a failure frees the block */
    NMT_RESIZES_IN_PLACE,     /* returns the size that the block then has */
    NMT_RESIZES_BY_REFERENCE, /* a points at the block's address; returns 0 or an error number */
    NMT_MOVES_TO_HEAP,        /* the block is b, and is not counted afterwards */
    NMT_FREES,
};

struct nmt_entry_point {
    const char *name;
    enum nmt_entry_kind kind;
    const char *bytes; /* as the list spells it, such as "a * b" */
};

extern const struct nmt_entry_point nmt_entry_points[];
extern const size_t nmt_entry_point_count;

/* The size that a call with these arguments asks for. */
size_t nmt_entry_point_bytes(const struct nmt_entry_point *entry, size_t a, size_t b, size_t c);

#endif
