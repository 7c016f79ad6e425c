/* What the rest of the tracker asks of the regions. */
#ifndef NMT_REGION_REGION_H
#define NMT_REGION_REGION_H

#include <nmt/category.h>
#include <nmt/region.h>

/* In a child, before anything else: other threads may have vanished in mid-operation. */
void nmt_regions_after_fork(void);

/* While no other thread runs: visits, at least once, each ticket that the regions' records name. */
void nmt_regions_visit_stacks(void (*visit)(nmt_ticket stack));

/* The thread stack, of any form, that holds address. Takes time in proportion to their number. */
bool nmt_thread_stacks_find(uint64_t address, nmt_region *out);

#endif
