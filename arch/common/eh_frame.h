/* Finds the entry of .eh_frame that covers an address. cfi.c runs the entry's instructions. */
#ifndef NMT_ARCH_COMMON_EH_FRAME_H
#define NMT_ARCH_COMMON_EH_FRAME_H

#include "arch/common/cursor.h"
#include "arch/x86_64/cfi.h"

/* A frame description entry, together with its common information entry. */
struct nmt_fde {
    uintptr_t first_pc, code_bytes;
    struct cursor common_program, program;
    uint64_t code_factor, data_factor;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

bool nmt_eh_frame_find(const struct nmt_unwind_tables *tables, uintptr_t pc, struct nmt_fde *fde);

/* Reads an address in a DW_EH_PE_ encoding: absolute, or relative to its own position. */
uintptr_t nmt_eh_frame_pointer(struct cursor *cursor, uint8_t encoding);

#endif
