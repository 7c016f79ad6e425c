/* Where the interrupted registers lie in the frame of ntdll's dispatcher of exceptions, or of APCs.
 */
#ifndef NMT_ARCH_X86_64_WINDOWS_SIGNAL_FRAME_H
#define NMT_ARCH_X86_64_WINDOWS_SIGNAL_FRAME_H

#include "os/windows/system.h"

#define NMT_SIGNAL_SP_OFFSET   offsetof(CONTEXT, Rsp)
#define NMT_SIGNAL_PC_OFFSET   offsetof(CONTEXT, Rip)
#define NMT_SIGNAL_FP_OFFSET   offsetof(CONTEXT, Rbp)
#define NMT_SIGNAL_LINK_OFFSET 0 /* there is no link register */

#endif
