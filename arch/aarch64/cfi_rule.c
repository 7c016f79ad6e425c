#include "arch/common/cfi_machine.h"

/* The tables that old kernels give a signal's frame skip the interrupted function, so those count
 * as none: nmt_rule_without_tables() knows that frame by its code. */
static enum nmt_rule_kind kind_of(const struct row *row, bool is_signal_frame)
{
    if (row->ra == UNDEFINED)
        return NMT_RULE_OUTERMOST;
    if (is_signal_frame || row->cfa_form == CFA_UNKNOWN || row->sp != UNCHANGED ||
        !is_offset(row->ra) || (row->ra > -8 && row->ra != UNCHANGED) || row->fp == AT_FP ||
        row->fp == ELSEWHERE)
        return NMT_RULE_NONE;
    if (row->cfa_register == SP)
        return row->cfa_form == CFA_LOADED ? NMT_RULE_SP_SAVED : NMT_RULE_SP;
    return row->cfa_register == FP && row->cfa_form != CFA_LOADED ? NMT_RULE_FP : NMT_RULE_NONE;
}

/* The PLT pushes two words for the loader's lazy binding. glibc's tables find the return address
 * among them, but leave them out of the CFA. */
static void take_in_plt_frame(struct row *row)
{
    enum { PUSHED_BYTES = 16 };
    if (row->ra == PUSHED_BYTES - 8 && row->fp == UNCHANGED && row->cfa_form == CFA_BY_REGISTER &&
        !__builtin_add_overflow(row->register_offset, PUSHED_BYTES, &row->register_offset))
        row->ra -= PUSHED_BYTES;
}

struct nmt_rule nmt_rule_of_fde(const struct nmt_unwind_tables *tables, struct nmt_fde *fde,
                                uintptr_t pc)
{
    (void)tables;
    struct machine machine;
    if (!nmt_cfi_run_to(&machine, fde, pc))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    take_in_plt_frame(&machine.row);
    return rule_of_row(&machine.row, kind_of(&machine.row, fde->is_signal_frame));
}
