#include "arch/common/cfi_machine.h"

enum { UCONTEXT_SP_OFFSET = 160 };

static enum nmt_rule_kind kind_of(const struct row *row, bool is_signal_frame)
{
    bool loaded = row->cfa_form == CFA_LOADED;
    if (row->ra == UNDEFINED)
        return NMT_RULE_OUTERMOST;
    if (is_signal_frame && loaded && row->cfa_register == SP &&
        row->cfa_offset == UCONTEXT_SP_OFFSET && row->cfa_addend == 0)
        return NMT_RULE_SIGNAL;
    if (row->cfa_form == CFA_UNKNOWN || row->ra != -8 || row->sp != UNCHANGED)
        return NMT_RULE_NONE;
    if (loaded && row->cfa_register == FP)
        return row->fp == AT_FP && row->cfa_addend == 0 ? NMT_RULE_REALIGNED : NMT_RULE_NONE;
    if (row->fp == AT_FP || row->fp == ELSEWHERE)
        return NMT_RULE_NONE;
    if (row->cfa_register == SP)
        return loaded ? NMT_RULE_SP_SAVED : NMT_RULE_SP;
    return row->cfa_register == FP ? NMT_RULE_FP : NMT_RULE_NONE;
}

/* The destination of the direct call that ends at the address, or 0. */
static uintptr_t callee_before(const struct nmt_unwind_tables *tables, uintptr_t return_address)
{
    uintptr_t call = return_address - NMT_DIRECT_CALL_BYTES;
    if (call < tables->code_start || call > return_address || return_address > tables->code_end)
        return 0;
    struct cursor code = {(const uint8_t *)call, (const uint8_t *)return_address, false};
    if (!cursor_accept(&code, NMT_DIRECT_CALL_OPCODE))
        return 0;
    return return_address + (uintptr_t)(int32_t)cursor_fixed(&code, 4);
}

/* The loader's lazy-binding trampoline keeps its CFA in rbx, which the walker does not follow. But
 * the one function that it calls has saved rbx, in the frame just below. */
static NMT_COLD struct nmt_rule rule_through_callee(const struct nmt_unwind_tables *tables,
                                                    struct machine *machine, struct nmt_fde *fde)
{
    struct nmt_rule rule = {
        .kind = NMT_RULE_SP_SAVED, .cfa_addend = machine->row.register_offset, .ra_offset = -8};
    uintptr_t callee = callee_before(tables, machine->pc + 1);
    if (callee == 0 || !nmt_eh_frame_find(tables, callee, fde) || fde->first_pc != callee ||
        !nmt_cfi_run_to(machine, fde, callee + fde->code_bytes - 1) || machine->base_offset == 0)
        return (struct nmt_rule){.kind = NMT_RULE_NONE};
    rule.cfa_offset = machine->base_offset;
    return rule;
}

struct nmt_rule nmt_rule_of_fde(const struct nmt_unwind_tables *tables, struct nmt_fde *fde,
                                uintptr_t pc)
{
    struct machine machine;
    if (!nmt_cfi_run_to(&machine, fde, pc))
        return (struct nmt_rule){.kind = NMT_RULE_NONE};

    const struct row *row = &machine.row;
    if (row->cfa_form == CFA_BY_REGISTER && row->cfa_register == BASE && row->ra == -8 &&
        row->fp == UNCHANGED)
        return rule_through_callee(tables, &machine, fde);
    return rule_of_row(row, kind_of(row, fde->is_signal_frame));
}
