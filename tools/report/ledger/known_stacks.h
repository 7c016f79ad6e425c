/* The stacks that earlier ledgers of a tree have had. Workers mostly have the same ones, so each is
 * named and stored once, and after that found by a hash of its return addresses. */
#ifndef NMT_REPORT_LEDGER_KNOWN_STACKS_H
#define NMT_REPORT_LEDGER_KNOWN_STACKS_H

#include "report/snapshot.h"

/* Set owner, and zero the rest. */
struct nmt_known_stacks {
    struct nmt_snapshot *owner; /* gets their frames and nodes */
    struct nmt_stack_hasher *hasher;
    NMT_ARRAY(struct nmt_known_stack) all;
    struct nmt_row_index index;
};

void nmt_known_stacks_free(struct nmt_known_stacks *known);

#endif
