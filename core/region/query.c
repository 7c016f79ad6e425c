#include "region/query.h"

#include "region/context.h"

nmt_status nmt_regions_list(void **hint, nmt_space space, uint64_t from, nmt_region *out,
                            size_t capacity, size_t *count)
{
    *count = 0;
    struct nmt_space_record *record;
    nmt_status status = nmt_space_open(space, &record);
    if (status != NMT_OK || from == NMT_NO_KEY)
        return status;
    struct nmt_context *context = nmt_context_claim(hint);
    if (context == NULL)
        return NMT_ENOMEM;

    nmt_context_enter(context);
    struct nmt_tree_cursor cursor;
    nmt_tree_seek(&cursor, atomic_load(&record->root), from + 1);
    for (struct nmt_piece piece; *count < capacity && nmt_tree_next_region(&cursor, &piece);)
        out[(*count)++] = nmt_region_from_state(piece.start, piece.end, piece.state);
    nmt_context_leave(context);
    nmt_context_release(context);
    return NMT_OK;
}

nmt_status nmt_regions_find_in_section(void **hint, nmt_space space, uint64_t address,
                                       nmt_region *out)
{
    nmt_region first;
    size_t count;
    nmt_status status = nmt_regions_list(hint, space, address, &first, 1, &count);
    if (status != NMT_OK)
        return status;
    if (count == 0 || first.base > address)
        return NMT_ENOENT;
    *out = first;
    return NMT_OK;
}
