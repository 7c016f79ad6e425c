/* Starts a program and stands in for it: signals go to it, and its end becomes ours. */
#ifndef NMT_CLI_RUN_LAUNCH_H
#define NMT_CLI_RUN_LAUNCH_H

#include "run/relay.h"

struct cli_launch {
    pid_t pid;
    int wait_status; /* once it has ended */
    struct cli_relay relay;
};

/* Starts the output and its command. False, with errno set, if that could not be executed. Signals
 * stay blocked from here on, so that none keeps the recording from being saved. */
bool cli_launch_start(struct cli_launch *launch, struct cli_output *output);

/* Relays signals until the deadline. Returns whether the program has ended. */
bool cli_launch_wait(struct cli_launch *launch, int64_t deadline_ns);

/* Stops the witness. Then dies by the program's signal, or returns its exit status. */
int cli_launch_imitate_end(struct cli_launch *launch);

#endif
