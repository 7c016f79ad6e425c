/* The kernel's mappings, cut wherever the owner changes: the kernel merges neighbours that have
 * nothing to do with each other. The resident bytes of a mapping's pieces add up to its own. */
#ifndef NMT_CLI_PIECES_H
#define NMT_CLI_PIECES_H

#include "resident/survey.h"

/* Fills the survey's pieces and runs. */
void cli_cut_pieces(struct cli_survey *survey);

#endif
