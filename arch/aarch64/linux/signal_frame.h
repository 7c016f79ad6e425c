/* Where the interrupted registers lie, from the sp that a signal handler begins with. */
#ifndef NMT_ARCH_AARCH64_LINUX_SIGNAL_FRAME_H
#define NMT_ARCH_AARCH64_LINUX_SIGNAL_FRAME_H

#include "arch/common/step.h"

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#define NMT_SIGNAL_OFFSET(name) (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.name))
#define NMT_SIGNAL_LINK_OFFSET  NMT_SIGNAL_OFFSET(regs[30])

static inline struct nmt_signal_frame nmt_signal_frame_of(uintptr_t sp, uintptr_t address)
{
    (void)address;
    return (struct nmt_signal_frame){sp + NMT_SIGNAL_OFFSET(sp), sp + NMT_SIGNAL_OFFSET(pc),
                                     sp + NMT_SIGNAL_OFFSET(regs[29])};
}

/* The code that a handler returns to. */
#define NMT_SIGNAL_RETURN_NUMBER 0xd2801168 /* mov x8, __NR_rt_sigreturn */
#define NMT_SIGNAL_RETURN_CALL   0xd4000001 /* svc 0 */

#endif
