/* The unwind tables of a module, in the format of its OS: DWARF's, or PE's. */
#ifndef NMT_ARCH_COMMON_TABLES_H
#define NMT_ARCH_COMMON_TABLES_H

#include "arch/common/cfi.h"
#include "os/os.h"

/* pc lies inside the instruction in progress: for a call, the return address less one. Lock-free.
 */
struct nmt_rule nmt_module_rule(const struct nmt_os_module *module, uintptr_t pc);

#endif
