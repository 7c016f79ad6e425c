/* Reads the current version of a space. hint is as for nmt_context_claim(). */
#ifndef NMT_REGION_QUERY_H
#define NMT_REGION_QUERY_H

#include "region/space.h"
#include "region/tree.h"

/* As nmt_space_list(). */
nmt_status nmt_regions_list(void **hint, nmt_space space, uint64_t from, nmt_region *out,
                            size_t capacity, size_t *count);

nmt_status nmt_regions_find_in_section(void **hint, nmt_space space, uint64_t address,
                                       nmt_region *out);

/* The region that holds address, or NMT_ENOENT. The first try writes to no memory, and so holds
 * back no garbage. If writers overtake it, the second is in a read section, where they cannot. */
NMT_INLINE nmt_status nmt_regions_find(void **hint, nmt_space space, uint64_t address,
                                       nmt_region *out)
{
    struct nmt_space_record *record;
    struct nmt_piece piece;
    nmt_status status = nmt_space_open(space, &record);
    if (NMT_UNLIKELY(status != NMT_OK || address == NMT_NO_KEY))
        return status != NMT_OK ? status : NMT_ENOENT;
    /* Pairs with the CAS in draft_and_swap(): whoever sees a root sees its nodes. */
    if (NMT_UNLIKELY(!nmt_tree_find(atomic_load(&record->root), address, &piece)))
        return nmt_regions_find_in_section(hint, space, address, out);
    if (piece.state == NMT_STATE_FREE)
        return NMT_ENOENT;
    *out = nmt_region_from_state(piece.start, piece.end, piece.state);
    return NMT_OK;
}

#endif
