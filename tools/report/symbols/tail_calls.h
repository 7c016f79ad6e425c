/* Puts back the frames that tail calls took off the stacks, where the machine code proves them.
 * The gaps are noted first, so that their frames can be named in bulk. */
#ifndef NMT_REPORT_SYMBOLS_TAIL_CALLS_H
#define NMT_REPORT_SYMBOLS_TAIL_CALLS_H

#include "report/symbols/callees.h"

struct nmt_gaps {
    struct nmt_symbols *symbols;
    const struct nmt_naming *naming;
    struct nmt_callees *callees;
    NMT_ARRAY(struct nmt_gap) all;
    struct nmt_row_index index;
    struct nmt_naming lost; /* of the frames in the gaps */
};

/* After nmt_symbols_name(). In all of these, inner is NULL for the call that nmt recorded. */
void nmt_gaps_open(struct nmt_gaps *gaps, struct nmt_symbols *symbols,
                   const struct nmt_naming *naming);
/* False if there is no gap. */
bool nmt_gaps_note(struct nmt_gaps *gaps, const struct nmt_return *outer,
                   const struct nmt_return *inner);
void nmt_gaps_name(struct nmt_gaps *gaps);

/* Extends the stack that ends in outer's frames by those that are missing before inner's. */
uint32_t nmt_gaps_fill(const struct nmt_gaps *gaps, uint32_t node, uint32_t outer_code,
                       const struct nmt_return *inner);
void nmt_gaps_free(struct nmt_gaps *gaps);

#endif
