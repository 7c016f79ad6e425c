/* The zone: the part of the address space in which nmt maps its own memory. */
#ifndef NMT_OS_LINUX_MEMORY_H
#define NMT_OS_LINUX_MEMORY_H

#include "os/os.h"

/* The zone of every process on this machine lies below this address. */
uintptr_t nmt_zone_limit(void);

struct nmt_range nmt_zone_in_use(void);

/* From now on new memory is unlocked, so that it takes none of the host's RLIMIT_MEMLOCK. */
void nmt_zone_avoid_locks(void);

#endif
