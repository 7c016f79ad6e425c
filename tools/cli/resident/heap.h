/* The live blocks, laid over the resident pages. A page that holds any part of a block is the
 * heap's, whoever mapped it. */
#ifndef NMT_CLI_HEAP_H
#define NMT_CLI_HEAP_H

#include "resident/survey.h"

struct cli_heap {
    bool is_measured;     /* otherwise only live_bytes and absent_bytes are set, as estimates */
    int64_t live_bytes;   /* resident */
    int64_t absent_bytes; /* live, but not resident */
    int64_t placed_bytes; /* of all blocks that were found */
    /* The rest of the heap's pages: of those that are nearly empty, and of the others. */
    int64_t pinned_bytes, slack_bytes;
    double *pinned_by_site; /* parallel to the snapshot's sites; it belongs to the page */
};

/* Takes the heap's bytes out of the pieces' resident ones. Adds a warning where it falls short. */
struct cli_heap cli_take_out_heap(struct cli_survey *survey);

#endif
