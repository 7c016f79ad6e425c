#ifndef NMT_CLI_LINUX_SIGNALS_H
#define NMT_CLI_LINUX_SIGNALS_H

#include <signal.h>
#include <stdint.h>

/* Waits for one of the blocked signals until deadline_ns. Returns it, or 0. */
int cli_wait_for_signal(const sigset_t *signals, int64_t deadline_ns, siginfo_t *info);

#endif
