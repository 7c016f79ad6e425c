/* The zone, which is the part of the address space in which nmt maps its own memory; and careful
 * reads of the rest. */
#ifndef NMT_OS_LINUX_MEMORY_H
#define NMT_OS_LINUX_MEMORY_H

#include "os/os.h"

/* The zone of every process on this machine lies below this address. */
uintptr_t nmt_zone_limit(void);

struct nmt_range nmt_zone_in_use(void);

/* From now on new memory is unlocked, so that it takes none of the host's RLIMIT_MEMLOCK. */
void nmt_zone_avoid_locks(void);

/* Copies a few aligned words that another thread may unmap at any moment. The kernel does it, where
 * that call is known to be allowed. Otherwise they are probed right before they are read. */
bool nmt_copy_unstable(void *to, const void *from, size_t bytes);

#endif
