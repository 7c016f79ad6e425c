/* A file that we hold open keeps its file system from being unmounted. A program under `nmt run`
 * may mount one, run something from it, and unmount it, so of files there we keep copies. */
#ifndef NMT_REPORT_SYMBOLS_NEW_MOUNTS_H
#define NMT_REPORT_SYMBOLS_NEW_MOUNTS_H

#include <stdbool.h>

/* Every mount that we do not have now counts as new. Without this call none does. */
void nmt_new_mounts_begin(void);

/* If the file lies on a new mount, makes fd a descriptor of a copy in memory, and returns true. */
bool nmt_new_mounts_leave(int fd);

#endif
