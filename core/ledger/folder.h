/* Keeps the ledgers of dead processes from filling shared memory. */
#ifndef NMT_LEDGER_FOLDER_H
#define NMT_LEDGER_FOLDER_H

#include <stdbool.h>

/* Followed by the user's id, this is the folder to use when NMT_DIR names none. */
#define NMT_FOLDER_PREFIX "/dev/shm/nmt-"
/* `nmt run` gives its processes a subfolder, and holds a flock() on it until it has saved them. Its
 * PID follows this in the name. */
#define NMT_RUN_FOLDER_PREFIX "run-"

#define NMT_MAX_DEAD_LEDGERS 32
#define NMT_MAX_DEAD_BYTES   (256u << 20)

/* Removes dead ledgers from the folder and from abandoned run folders in it, until the rest are
 * within both limits and a quarter of the file system. Those of processes that exited go first,
 * then those that were found dead earliest. The last one stays whatever its size. Does nothing in
 * a folder that `nmt run` holds.
 *
 * One call at a time. It is async-signal-safe, no cancellation point, and keeps errno. */
void nmt_folder_prune(int folder_fd);

/* Whether the process of a ledger, or the `nmt run` of a folder, still holds its lock. */
bool nmt_file_is_held(int fd);

#endif
