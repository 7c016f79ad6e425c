/* Reads the current version of a space. Wait-free once the caller has a worker. */
#ifndef NMT_REGION_QUERY_H
#define NMT_REGION_QUERY_H

#include "region/space.h"
#include "region/worker.h"

/* hint is as for nmt_worker_claim(). On success, pass *worker to nmt_regions_end_read(). */
NMT_INLINE nmt_status nmt_regions_begin_read(void **hint, nmt_space space,
                                             struct nmt_worker **worker, nmt_node_ref *root)
{
    struct nmt_space_record *record;
    nmt_status status = nmt_space_open(space, &record);
    if (NMT_UNLIKELY(status != NMT_OK))
        return status;
    *worker = nmt_worker_claim(hint);
    if (NMT_UNLIKELY(*worker == NULL))
        return NMT_ENOMEM;
    nmt_worker_enter(*worker);
    /* Pairs with the CAS in draft_and_publish(): whoever sees a root sees its nodes. */
    *root = atomic_load(&record->root);
    return NMT_OK;
}

NMT_INLINE void nmt_regions_end_read(struct nmt_worker *worker)
{
    nmt_worker_leave(worker);
    nmt_worker_release(worker);
}

/* The region that holds address, or NMT_ENOENT. */
NMT_INLINE nmt_status nmt_regions_find(void **hint, nmt_space space, uint64_t address,
                                       nmt_region *out)
{
    struct nmt_worker *worker;
    nmt_node_ref root;
    nmt_status status = nmt_regions_begin_read(hint, space, &worker, &root);
    if (NMT_UNLIKELY(status != NMT_OK))
        return status;
    struct nmt_piece piece = nmt_tree_find(address != NMT_NO_KEY ? root : 0, address);
    nmt_regions_end_read(worker);
    if (piece.state == NMT_STATE_FREE)
        return NMT_ENOENT;
    *out = nmt_region_from_state(piece.start, piece.end, piece.state);
    return NMT_OK;
}

/* As nmt_space_list(). */
static inline nmt_status nmt_regions_list(void **hint, nmt_space space, uint64_t from,
                                          nmt_region *out, size_t capacity, size_t *count)
{
    struct nmt_worker *worker;
    nmt_node_ref root;
    *count = 0;
    nmt_status status = nmt_regions_begin_read(hint, space, &worker, &root);
    if (status != NMT_OK)
        return status;
    struct nmt_tree_cursor cursor;
    nmt_tree_seek(&cursor, from != NMT_NO_KEY ? root : 0, from + 1);
    for (struct nmt_piece piece; *count < capacity && nmt_tree_next_region(&cursor, &piece);)
        out[(*count)++] = nmt_region_from_state(piece.start, piece.end, piece.state);
    nmt_regions_end_read(worker);
    return NMT_OK;
}

#endif
