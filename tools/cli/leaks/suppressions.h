/* LeakSanitizer's suppressions: lines of `leak:PATTERN`. */
#ifndef NMT_CLI_LEAKS_SUPPRESSIONS_H
#define NMT_CLI_LEAKS_SUPPRESSIONS_H

#include "cli.h"

/* --suppressions, which reads its file at once. */
extern const struct cli_option leak_suppression_options[];

bool leak_has_suppressions(void);

/* For each of the snapshot's stacks, whether a pattern matches one of its frames. Free it; it is
 * NULL if there is no memory. */
bool *leak_suppressed_stacks(const struct nmt_snapshot *snapshot);

#endif
