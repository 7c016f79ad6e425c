/* The live heap of a process whose blocks may not be read, from its totals alone. */
#ifndef NMT_CLI_ESTIMATE_H
#define NMT_CLI_ESTIMATE_H

#include "resident/survey.h"

/* Takes the live bytes that are likely to be resident out of the pieces, and returns them. */
int64_t cli_estimate_live_heap(struct cli_survey *survey);

#endif
