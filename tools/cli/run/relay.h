/* Passes the signals that nmt gets on to the program, unless that got them too. */
#ifndef NMT_CLI_RUN_RELAY_H
#define NMT_CLI_RUN_RELAY_H

#include "run/witness.h"

enum { CLI_MAX_HELD_SIGNALS = 256 };

struct cli_relay {
    pid_t program;
    struct cli_witness witness;
    /* Oldest first. Each waits a moment, for a sender that goes from process to process. */
    struct cli_signal held[CLI_MAX_HELD_SIGNALS];
    size_t held_count;
    int64_t idle_ns; /* when no signal was last seen pending */
    int stop_signal; /* we stop by it once the program has stopped; or 0 */
};

/* Waits for one signal, until the deadline at most, and relays those that are due. All signals are
 * blocked. */
void cli_relay_step(struct cli_relay *relay, int64_t deadline_ns);

#endif
