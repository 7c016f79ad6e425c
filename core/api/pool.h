/* Pools: the block tables of each named category that has been used as one. */
#ifndef NMT_API_POOL_H
#define NMT_API_POOL_H

#include "heap/blocks.h"

/* A pool's blocks that count in one way. The first table is that of its heap blocks. */
struct nmt_pool_table {
    struct nmt_block_table blocks;
    unsigned shared_levels; /* as in struct nmt_request */
    nmt_category pool;
    struct nmt_pool_table *_Atomic next; /* in its pool */
    struct nmt_pool_table *older;        /* of any pool */
    atomic_bool is_arena;                /* in the first: the pool counts as one */
};

extern NMT_HIDDEN struct nmt_pool_table *_Atomic nmt_newest_pool_table;

#define NMT_EACH_POOL_TABLE(table)                                                                 \
    for (struct nmt_pool_table *table = atomic_load(&nmt_newest_pool_table); (table) != NULL;      \
         (table) = (table)->older)

#endif
