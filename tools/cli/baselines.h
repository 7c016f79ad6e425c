/* A baseline is a recording in this user's ledger folder, named after the ledger that it is of. */
#ifndef NMT_CLI_BASELINES_H
#define NMT_CLI_BASELINES_H

#include "cli.h"

void cli_baseline_path(char path[PATH_MAX], const char *name, const struct nmt_target *target);

/* Removes those whose process and ledger are both gone. */
void cli_remove_stale_baselines(void);
/* What a command needs before the target's name, to open it so. */
const char *cli_extent_option(const struct nmt_target *target);

#endif
