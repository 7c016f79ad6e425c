/* What the rest of the tracker asks of the regions. */
#ifndef NMT_REGION_REGION_H
#define NMT_REGION_REGION_H

#include "ledger/layout.h"

#include <nmt/category.h>
#include <nmt/region.h>

/* The host has asked that some mapping be left out of its children. */
extern NMT_HIDDEN atomic_bool nmt_fork_drops_mappings;

/* In a child, before anything else: other threads may have vanished in mid-operation. */
void nmt_regions_after_fork(void);

/* While no other thread runs: visits, at least once, each ticket that the regions' records name. */
void nmt_regions_visit_stacks(void (*visit)(nmt_ticket stack));

/* Gives the regions of a held transient, which is being closed, to its parent. */
void nmt_regions_pass_to_parent(const struct nmt_category_record *transient);

/* Turns the category of a region that has just been read from a number into a handle. */
void nmt_region_name_category(void **hint, nmt_region *region);

/* Deletes the stacks of threads that have ended unseen. */
void nmt_thread_stacks_sweep(void);

/* Whether any thread stack has had the form NMT_STACK_COUNTED, which no tree or table shows. */
extern NMT_HIDDEN atomic_bool nmt_has_counted_stacks;

/* The thread stack, of any form, that holds address. Takes time in proportion to their number. */
bool nmt_thread_stacks_find(uint64_t address, nmt_region *out);

#endif
