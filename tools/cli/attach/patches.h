/* Writes the jumps at the entry points of another process's embedded allocators, and removes them.
 */
#ifndef NMT_CLI_ATTACH_PATCHES_H
#define NMT_CLI_ATTACH_PATCHES_H

#include "tools/preload/embedded/plan.h"

#include <sys/types.h>

enum patch_direction { PATCHES_APPLY, PATCHES_UNDO };

/* Stops all threads for a moment, unless there is nothing to write. Returns NULL, or what stood in
 * the way, which completes "a thread ...". The longest stop is kept in *pause_ns. SIGCHLD must
 * be blocked. */
const char *patches_write(pid_t pid, const struct nmt_patches *patches,
                          enum patch_direction direction, int64_t deadline_ns, int64_t *pause_ns);

bool patches_have_trampoline_at(const struct nmt_patches *patches, uint64_t address);

#endif
