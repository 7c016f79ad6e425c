/* ntdll calls a handler of exceptions, an APC, a window procedure or a catch block from a frame
 * that begins with a machine frame: rip, cs, rflags and rsp. Each kind has it at another place. */
#ifndef NMT_ARCH_X86_64_WINDOWS_SIGNAL_FRAME_H
#define NMT_ARCH_X86_64_WINDOWS_SIGNAL_FRAME_H

#include "arch/common/step.h"

#define NMT_SIGNAL_LINK_OFFSET 0 /* there is no link register */

/* The rule takes rip for a return address. */
static inline struct nmt_signal_frame nmt_signal_frame_of(uintptr_t sp, uintptr_t address)
{
    const struct nmt_rule rule = nmt_rule_in_full(address);
    const uintptr_t cfa = sp + (uintptr_t)rule.cfa_offset, pc = cfa + (uintptr_t)rule.ra_offset;
    return (struct nmt_signal_frame){
        pc + 3 * sizeof pc, pc, rule.fp_offset != 0 ? cfa + (uintptr_t)nmt_fp_offset_of(rule) : 0};
}

#endif
