/* A set of ranges, each within an object that a key names. Zeroed memory is an empty one. */
#ifndef NMT_REPORT_TREE_RANGES_H
#define NMT_REPORT_TREE_RANGES_H

#include "report/collections.h"

struct nmt_keyed_range {
    uint64_t key, start, end;
};

struct nmt_range_set {
    /* The first settled of them are in order, and apart. */
    NMT_ARRAY(struct nmt_keyed_range) all;
    size_t settled;
    bool out_of_memory;
};

/* Returns how much of the range is in the set, and adds it as of the next settling. */
uint64_t nmt_range_set_claim(struct nmt_range_set *set, struct nmt_keyed_range range);
void nmt_range_set_settle(struct nmt_range_set *set);

#endif
