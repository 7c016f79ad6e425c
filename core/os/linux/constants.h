/* The kernel's numbers that the headers of some C libraries lack. What the running kernel offers
 * does not depend on those. */
#ifndef NMT_OS_LINUX_CONSTANTS_H
#define NMT_OS_LINUX_CONSTANTS_H

#include <limits.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef ACCESSPERMS
#define ACCESSPERMS 0777
#endif
#ifndef S_BLKSIZE
#define S_BLKSIZE 512
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifdef SYS_fork
#define NMT_SYS_FORK SYS_fork
#define NMT_SYS_OPEN SYS_open
#else /* newer CPUs have only clone and openat */
#define NMT_SYS_FORK LONG_MIN
#define NMT_SYS_OPEN SYS_openat
#endif
#ifndef SECCOMP_FILTER_FLAG_NEW_LISTENER
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
#endif
#ifndef SECCOMP_RET_USER_NOTIF
#define SECCOMP_RET_USER_NOTIF 0x7fc00000U
#endif

#endif
