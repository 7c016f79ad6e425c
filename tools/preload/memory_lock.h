#ifndef NMT_PRELOAD_MEMORY_LOCK_H
#define NMT_PRELOAD_MEMORY_LOCK_H

/* As mlockall(), for the host's memory alone. */
int nmt_lock_all(int flags);

#endif
