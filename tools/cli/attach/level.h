/* Changes the level of a process that is already tracked, by writing to its memory. So no thread is
 * stopped, and it works on any CPU, for a static program, and for one that hangs. */
#ifndef NMT_CLI_ATTACH_LEVEL_H
#define NMT_CLI_ATTACH_LEVEL_H

#include <nmt/base.h>
#include <sys/types.h>

/* Returns the level that the process had, or NMT_LEVEL_OFF if it is not tracked. Ends the program
 * if it is tracked and cannot be changed. */
nmt_level attach_change_level(pid_t pid, nmt_level level);

#endif
