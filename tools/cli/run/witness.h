/* The witness: a second child, which only waits in our process group.
 *
 * A signal does not say whether it was sent to us alone. If the witness got it too, it went to the
 * group, or to each process in turn. The witness also outlives a SIGKILL of nmt, and then rescues
 * what was gathered. */
#ifndef NMT_CLI_RUN_WITNESS_H
#define NMT_CLI_RUN_WITNESS_H

#include "run/output.h"

#include <signal.h>

struct cli_witness {
    pid_t pid; /* -1 if it could not be started */
    int socket;
    bool answers;
};

/* A signal that nmt got. The times are on CLOCK_MONOTONIC. */
struct cli_signal {
    siginfo_t info;
    int64_t since_ns; /* an earlier signal to the witness is no copy of this one */
    int64_t taken_ns; /* from our queue */
};

/* Call it with all signals blocked, and before any thread starts. */
void cli_witness_start(struct cli_witness *witness, const struct cli_output *output);

/* Whether it got a copy of the signal. Each copy answers one question. */
bool cli_witness_saw(struct cli_witness *witness, const struct cli_signal *signal);

/* Ends and reaps it. */
void cli_witness_stop(struct cli_witness *witness);

#endif
