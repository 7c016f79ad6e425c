/* Finds the entry of .eh_frame that covers an address. cfi.c runs the entry's instructions. */
#ifndef NMT_ARCH_COMMON_EH_FRAME_H
#define NMT_ARCH_COMMON_EH_FRAME_H

#include "arch/common/cfi.h"
#include "arch/common/cursor.h"
#include "arch/stack.h"

#define NMT_LEAST_PAGE_BYTES 4096

/* Both are relative to .eh_frame_hdr or, in an index that nmt has made, to the tables' start. */
struct __attribute__((packed, may_alias)) nmt_index_entry {
    int32_t first_pc, fde;
};

/* A frame description entry, together with its common information entry. */
struct nmt_fde {
    const uint8_t *start; /* only from nmt_eh_frame_next() */
    const uint8_t *common_start;
    uintptr_t first_pc, code_bytes;
    struct cursor common_program, program;
    uint64_t code_factor, data_factor;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

bool nmt_eh_frame_find(const struct nmt_unwind_tables *tables, uintptr_t pc, struct nmt_fde *fde);

/* The next well-formed FDE of a section. False at its end. */
bool nmt_eh_frame_next(const struct nmt_unwind_tables *tables, struct cursor *section,
                       struct nmt_fde *fde);

/* The first bytes from at on that could be a CIE, or NULL. */
const uint8_t *nmt_eh_frame_seek(const uint8_t *at, const uint8_t *end);

/* Counts the FDEs for the tables' code from *first on, and stores as many as there is room for, in
 * order. Moves *first to where they begin, which shortens a second call. */
size_t nmt_eh_frame_index(const struct nmt_unwind_tables *tables, const uint8_t **first,
                          struct nmt_index_entry *entries, size_t room);

bool nmt_eh_frame_parse(const struct nmt_unwind_entry *entry, struct nmt_fde *fde);

/* Takes a system call for each page. Where a sandbox forbids that, they are trusted. */
static inline bool nmt_are_bytes_readable(const uint8_t *start, const uint8_t *end)
{
    uintptr_t page = (uintptr_t)start & -(uintptr_t)NMT_LEAST_PAGE_BYTES;
    while (page < (uintptr_t)end && page != 0 && !nmt_os_is_unreadable(page))
        page += NMT_LEAST_PAGE_BYTES;
    return page >= (uintptr_t)end;
}

/* Reads an address in a DW_EH_PE_ encoding: absolute, or relative to its own position. */
uintptr_t nmt_eh_frame_pointer(struct cursor *cursor, uint8_t encoding);

#endif
