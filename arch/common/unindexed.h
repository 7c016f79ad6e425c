/* Unwind tables for a module that has no .eh_frame_hdr, and so does not say where they are. */
#ifndef NMT_ARCH_COMMON_UNINDEXED_H
#define NMT_ARCH_COMMON_UNINDEXED_H

#include "arch/common/cfi.h"
#include "os/os.h"

/* Fills in the bounds and the index, or returns false if the module has no tables. The first call
 * for a module reads through its data. Lock-free. */
bool nmt_find_unindexed_tables(const struct nmt_os_module *module,
                               struct nmt_unwind_tables *tables);

#endif
