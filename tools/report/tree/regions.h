/* Counts each mapped page of a tree once, under the first process that has it. */
#ifndef NMT_REPORT_TREE_REGIONS_H
#define NMT_REPORT_TREE_REGIONS_H

#include "report/snapshot.h"
#include "report/tree/ranges.h"

/* What the earlier members have. Zeroed memory is nothing. */
struct nmt_counted_regions {
    struct nmt_range_set family; /* addresses, in the family at hand */
    struct nmt_range_set shared; /* offsets in shared objects */
};

void nmt_counted_regions_begin_family(struct nmt_counted_regions *counted);
void nmt_counted_regions_free(struct nmt_counted_regions *counted);

/* Takes what has been counted out of the member's figures, and all that it has inherited unless it
 * may count that. */
void nmt_count_regions_once(struct nmt_counted_regions *counted, struct nmt_snapshot *member,
                            bool counts_inherited);

#endif
