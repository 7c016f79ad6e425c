/* Records the host's own calls that map, unmap, move and protect pages. Each has a begin, before
 * the call, and an end after it.
 *
 * The kernel may hand addresses to another thread before an unmapping returns. So regions leave the
 * tree before the call that frees them, and enter it after the call that makes them. In between
 * they wait in a stash, from which they go back if the call fails. They keep their
 * budgets meanwhile, and those that move take their growth too.
 *
 * A begin returns false if a hard budget refuses: then the call is not to be made, and has no end.
 * An empty range stands for arguments that the kernel will refuse. */
#ifndef NMT_REGION_MAPPINGS_H
#define NMT_REGION_MAPPINGS_H

#include "region/change.h"
#include "walker.h"

struct nmt_mapping_call {
    struct nmt_range range;
    struct nmt_region_rule rule;
    nmt_category category; /* that the rule gives regions to */
    nmt_node_ref stash;    /* what the range held, or 0 */
    bool keeps_budgets;    /* these two as in struct nmt_change */
    uint64_t advance_bytes;
};

struct nmt_new_mapping {
    size_t bytes;
    struct nmt_range overlaid; /* what it replaces, if it is for given addresses */
    bool is_accessible, is_allocators, is_fixed;
};

bool nmt_map_begin(struct nmt_mapping_call *call, struct nmt_new_mapping mapping,
                   struct nmt_caller caller);
/* mapped is empty after a failure. False if a hard budget refuses: the caller then unmaps it. */
bool nmt_map_end(struct nmt_mapping_call *call, struct nmt_range mapped);

void nmt_unmap_begin(struct nmt_mapping_call *call, struct nmt_range range);
void nmt_unmap_end(struct nmt_mapping_call *call, bool has_failed);

/* The regions keep their owners, and growth belongs to the last of them. A copy leaves from as it
 * is. target is what the call replaces, if it names one; moved is empty after a failure. */
bool nmt_remap_begin(struct nmt_mapping_call *call, struct nmt_range from, uint64_t new_bytes,
                     bool is_copy);
void nmt_remap_end(struct nmt_mapping_call *call, struct nmt_range target, struct nmt_range moved);

enum nmt_protect_result { NMT_PROTECTED, NMT_NOT_PROTECTED, NMT_PARTLY_PROTECTED };

bool nmt_protect_begin(struct nmt_mapping_call *call, struct nmt_range range, bool is_accessible,
                       struct nmt_caller caller);
void nmt_protect_end(struct nmt_mapping_call *call, enum nmt_protect_result result,
                     struct nmt_caller caller);

#endif
