/* Where the interrupted registers lie, from the word above a signal handler's return address. */
#ifndef NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H
#define NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H

#include "arch/common/step.h"

#include <stddef.h>
#include <ucontext.h>

#define NMT_SIGNAL_OFFSET(name) offsetof(ucontext_t, uc_mcontext.gregs[name])
#define NMT_SIGNAL_LINK_OFFSET  0 /* there is no such register */

static inline struct nmt_signal_frame nmt_signal_frame_of(uintptr_t sp, uintptr_t address)
{
    (void)address;
    return (struct nmt_signal_frame){sp + NMT_SIGNAL_OFFSET(REG_RSP),
                                     sp + NMT_SIGNAL_OFFSET(REG_RIP),
                                     sp + NMT_SIGNAL_OFFSET(REG_RBP)};
}

#endif
