/* Counts each block of a tree once, under the process that allocated it.
 *
 * A child knows how much of each site it has inherited, but not which blocks. So that counts only
 * as far as it exceeds what the earlier members of its family hold there. It does where the process
 * that allocated it has freed it, has ended, or is no member. */
#ifndef NMT_REPORT_TREE_HEAP_H
#define NMT_REPORT_TREE_HEAP_H

#include "report/sum.h"

struct nmt_held {
    uint32_t family; /* the figures are 0 unless this is the number of the one at hand */
    int64_t bytes, blocks;
};
typedef NMT_ARRAY(struct nmt_held) nmt_holdings;

/* What the earlier members have. Zeroed memory is nothing. */
struct nmt_counted_heap {
    uint32_t family; /* rises with each new one */
    /* Parallel to the tree's. A category's is without its descendants and its exact sites. */
    nmt_holdings sites, categories;
    bool counts_sizes;
};

void nmt_counted_heap_free(struct nmt_counted_heap *counted);

/* Adds the member's sites to the tree, and takes what has been counted out of its categories. If it
 * may not count what it has inherited, all of that goes. addend is open, and from member. */
void nmt_count_heap_once(struct nmt_counted_heap *counted, struct nmt_snapshot *member,
                         struct nmt_addend *addend, bool counts_inherited);

/* The most that a process can have had live in a category, beside what it inherited. */
int64_t nmt_own_peak_bytes(const struct nmt_category_row *category);

#endif
