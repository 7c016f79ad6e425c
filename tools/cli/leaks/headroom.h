/* How much more a process could use before the kernel has to refuse it, or to kill one. */
#ifndef NMT_CLI_LEAKS_HEADROOM_H
#define NMT_CLI_LEAKS_HEADROOM_H

#include <stdint.h>
#include <sys/types.h>

/* The least that the machine and each of its cgroups have to spare. */
int64_t leak_headroom_bytes(pid_t pid);
/* So many threads or children it can surely start. */
int64_t leak_headroom_tasks(pid_t pid);

/* What may still be mapped where the kernel does not overcommit; otherwise INT64_MAX. */
int64_t leak_uncommitted_bytes(void);

/* Returns the earlier one. With the first, the process is killed for memory before any other. */
int leak_set_oom_score(pid_t pid, int score);

#define LEAK_FIRST_OOM_SCORE 1000

#endif
