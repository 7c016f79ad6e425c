/* The kernel's numbers that the headers of an older C library lack. What the running kernel offers
 * does not depend on those. */
#ifndef NMT_OS_LINUX_CONSTANTS_H
#define NMT_OS_LINUX_CONSTANTS_H

#include <linux/seccomp.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef SECCOMP_FILTER_FLAG_NEW_LISTENER
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
#endif

#endif
