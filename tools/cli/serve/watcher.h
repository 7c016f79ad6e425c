/* Finds tracked processes, holds what would vanish with them, and notices their ends.
 *
 * Each round checks the known processes, and looks at those whose PIDs are new. Now and then a full
 * round looks at all, as `nmt ps` does. That finds an attached process, and the ledger of one that
 * was killed before it was ever seen. */
#ifndef NMT_CLI_SERVE_WATCHER_H
#define NMT_CLI_SERVE_WATCHER_H

#include "serve/task.h"

extern struct cli_task cli_watcher_task;

#endif
