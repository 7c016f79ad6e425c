/* Where the interrupted registers lie, from the word above a signal handler's return address. */
#ifndef NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H
#define NMT_ARCH_X86_64_LINUX_SIGNAL_FRAME_H

#include <stddef.h>
#include <ucontext.h>

#define NMT_SIGNAL_RSP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RSP])
#define NMT_SIGNAL_RIP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP])
#define NMT_SIGNAL_RBP_OFFSET offsetof(ucontext_t, uc_mcontext.gregs[REG_RBP])

#endif
