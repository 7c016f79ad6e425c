/* Starts a program and stands in for it: signals go to it, and its end becomes ours. */
#ifndef NMT_CLI_RUN_LAUNCH_H
#define NMT_CLI_RUN_LAUNCH_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct cli_launch {
    pid_t pid;
    int wait_status; /* once it has ended */
    sigset_t relayed;
};

/* False, with errno set, if the program could not be executed. Signals stay blocked from here on,
 * so that none keeps the recording from being saved. */
bool cli_launch_start(struct cli_launch *launch, char **command);

/* Relays signals until the deadline. Returns whether the program has ended. */
bool cli_launch_wait(struct cli_launch *launch, int64_t deadline_ns);

/* Dies by the program's signal, or returns its exit status. */
int cli_launch_imitate_end(const struct cli_launch *launch);

#endif
