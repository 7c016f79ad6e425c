/* Where the interrupted registers lie, from the sp that a signal handler begins with. */
#ifndef NMT_ARCH_AARCH64_LINUX_SIGNAL_FRAME_H
#define NMT_ARCH_AARCH64_LINUX_SIGNAL_FRAME_H

#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#define NMT_SIGNAL_OFFSET(name) (sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.name))
#define NMT_SIGNAL_SP_OFFSET    NMT_SIGNAL_OFFSET(sp)
#define NMT_SIGNAL_PC_OFFSET    NMT_SIGNAL_OFFSET(pc)
#define NMT_SIGNAL_FP_OFFSET    NMT_SIGNAL_OFFSET(regs[29])
#define NMT_SIGNAL_LINK_OFFSET  NMT_SIGNAL_OFFSET(regs[30])

/* The code that a handler returns to. */
#define NMT_SIGNAL_RETURN_NUMBER 0xd2801168 /* mov x8, __NR_rt_sigreturn */
#define NMT_SIGNAL_RETURN_CALL   0xd4000001 /* svc 0 */

#endif
