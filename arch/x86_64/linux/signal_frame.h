/* Where the interrupted registers lie, from the word above a signal handler's return address. */
#ifndef NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H
#define NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H

#include <stddef.h>
#include <ucontext.h>

#define NMT_SIGNAL_SP_OFFSET   offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define NMT_SIGNAL_PC_OFFSET   offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define NMT_SIGNAL_FP_OFFSET   offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])
#define NMT_SIGNAL_LINK_OFFSET 0 /* there is no such register */

#endif
