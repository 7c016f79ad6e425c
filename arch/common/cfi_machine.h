/* Between cfi.c, which runs call frame instructions, and each CPU's cfi_rule.c, which makes a rule
 * of the row that they leave. */
#ifndef NMT_ARCH_COMMON_CFI_MACHINE_H
#define NMT_ARCH_COMMON_CFI_MACHINE_H

#include "arch/common/eh_frame.h"
#include "cpu.h"

enum { BASE = NMT_DWARF_BASE, FP = NMT_DWARF_FP, SP = NMT_DWARF_SP, RA = NMT_DWARF_RA };

enum { MAX_REMEMBERED_ROWS = 4 }; /* compilers nest one deep */

/* Where the caller's value of a register is: at this offset from the CFA, or one of these. */
typedef int32_t place;
enum { UNCHANGED = 0, UNDEFINED = INT32_MIN, AT_FP, ELSEWHERE };

NMT_INLINE bool is_offset(place where)
{
    return where > ELSEWHERE;
}

enum cfa_form {
    CFA_UNKNOWN,
    CFA_BY_REGISTER, /* register + register_offset */
    CFA_SUM,         /* an expression: register + offset */
    CFA_LOADED,      /* an expression: *(register + offset) + addend */
};

struct row {
    uint8_t cfa_form, cfa_register;
    int32_t cfa_offset, cfa_addend;
    int32_t register_offset; /* outlives an expression: OpenSSL's epilogues rely on that */
    place fp, sp, ra;
};

struct machine {
    struct row row, initial, remembered[MAX_REMEMBERED_ROWS];
    unsigned remembered_count;
    int32_t base_offset; /* where BASE was last saved, even if it has been restored since; or 0 */
    uintptr_t location, pc;
};

/* Leaves the row for pc in the machine, which needs no clearing. */
bool nmt_cfi_run_to(struct machine *machine, const struct nmt_fde *fde, uintptr_t pc);

NMT_INLINE struct nmt_rule rule_of_row(const struct row *row, enum nmt_rule_kind kind)
{
    struct nmt_rule rule = {.kind = kind};
    if (kind < NMT_RULE_SIGNAL) {
        rule.cfa_offset = row->cfa_form == CFA_BY_REGISTER ? row->register_offset : row->cfa_offset;
        rule.cfa_addend = row->cfa_form == CFA_LOADED ? row->cfa_addend : 0;
        rule.fp_offset = is_offset(row->fp) ? row->fp : 0;
        rule.ra_offset = row->ra;
    }
    return rule;
}

/* The CPU's part. It may overwrite fde. */
struct nmt_rule nmt_rule_of_fde(const struct nmt_unwind_tables *tables, struct nmt_fde *fde,
                                uintptr_t pc);

#endif
