/* A scan of a running process, for the commands that offer one. */
#ifndef NMT_CLI_LEAKS_LIVE_H
#define NMT_CLI_LEAKS_LIVE_H

#include "cli.h"

extern const struct cli_option leak_live_options[]; /* --no-fork, --force */

/* Whether one of those was given, or --suppressions. */
bool leak_has_live_options(void);

void leak_require_one_process(const struct nmt_target *target);

/* A snapshot with the verdict; says how long the process was stopped. The level has detail. NULL on
 * failure. */
struct nmt_snapshot *leak_read_target(struct nmt_target *target, enum nmt_read_level level,
                                      struct nmt_error *error);

#endif
