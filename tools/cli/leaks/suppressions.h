/* LeakSanitizer's suppressions: lines of `leak:PATTERN`. */
#ifndef NMT_CLI_LEAKS_SUPPRESSIONS_H
#define NMT_CLI_LEAKS_SUPPRESSIONS_H

#include "cli.h"

/* --suppressions, which reads its file at once. */
extern const struct cli_option leak_suppression_options[];

bool leak_has_suppressions(void);

/* Whether a pattern matches the frame's function, file or module. */
bool leak_is_suppressed(const struct nmt_frame *frame);

#endif
