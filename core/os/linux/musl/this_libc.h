/* What nmt needs of musl alone. */
#ifndef NMT_OS_LINUX_MUSL_THIS_LIBC_H
#define NMT_OS_LINUX_MUSL_THIS_LIBC_H

#include <pthread.h>

#define NMT_THIS_LIBC     NMT_MUSL
#define NMT_LIBC_MARK     "_dl_debug_addr"
#define NMT_SETUID_SIGNAL NMT_MUSL_SETUID_SIGNAL
#define NMT_GLIBC_MINOR   35

#define NMT_WEAKLY_USED pthread_atfork

#endif
