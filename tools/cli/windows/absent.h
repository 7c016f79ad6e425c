#ifndef NMT_CLI_WINDOWS_ABSENT_H
#define NMT_CLI_WINDOWS_ABSENT_H

#include "cli.h"

/* Those of Linux's `nmt run` that this one refuses. */
extern const struct cli_option cli_absent_run_options[];

#endif
