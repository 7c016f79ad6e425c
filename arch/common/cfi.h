/* Reduces a module's .eh_frame to the one small rule that steps out of a frame at a given address.
 * Allocates nothing, takes no lock, uses under 600 bytes of stack, and reads only inside the bounds
 * that it is given, whatever the tables hold. */
#ifndef NMT_ARCH_COMMON_CFI_H
#define NMT_ARCH_COMMON_CFI_H

#include <stddef.h>
#include <stdint.h>

struct nmt_unwind_entry;

/* The CFA is the caller's stack pointer, sp. fp is the frame pointer's register: rbp or x29. */
enum nmt_rule_kind {
    NMT_RULE_SP = 1,    /* CFA = sp + cfa_offset */
    NMT_RULE_FP,        /* CFA = fp + cfa_offset */
    NMT_RULE_REALIGNED, /* CFA = *(fp + cfa_offset), and the caller's fp = *fp */
    NMT_RULE_SP_SAVED,  /* CFA = *(sp + cfa_offset) + cfa_addend: in assembly code */
    NMT_RULE_SIGNAL,    /* sp points at the kernel's record of the interrupted code */
    NMT_RULE_OUTERMOST, /* the return address is undefined: there is no caller */
    NMT_RULE_NONE,      /* the tables do not cover the address, or say what no rule can */
};

/* In place of an fp_offset of 0, which Windows has. No word lies at an odd offset. */
#define NMT_SAVED_AT_CFA 1

struct nmt_rule {
    enum nmt_rule_kind kind;
    int32_t cfa_offset;
    int32_t cfa_addend;
    int32_t fp_offset; /* the caller's fp = *(CFA + fp_offset); 0 if fp still holds it */
    int32_t ra_offset; /* the return address = *(CFA + ra_offset); 0 if it is in a register */
};

static inline int64_t nmt_fp_offset_of(struct nmt_rule rule)
{
    return rule.fp_offset != NMT_SAVED_AT_CFA ? rule.fp_offset : 0;
}

struct nmt_unwind_tables {
    const uint8_t *eh_frame_hdr;
    const uint8_t *start, *end;     /* readable bytes that hold .eh_frame_hdr and .eh_frame */
    uintptr_t code_start, code_end; /* where code that the tables cover may be read, if anywhere */
    const struct nmt_index_entry *index; /* in place of eh_frame_hdr, unless it is NULL */
    size_t index_count;
};

/* pc lies inside the instruction in progress: for a call, the return address less one. */
struct nmt_rule nmt_cfi_rule(const struct nmt_unwind_tables *tables, uintptr_t pc);
/* The same from one entry, which covers pc. */
struct nmt_rule nmt_cfi_rule_of_entry(const struct nmt_unwind_entry *entry, uintptr_t pc);

#endif
