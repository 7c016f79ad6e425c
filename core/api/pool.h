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

extern NMT_HIDDEN struct nmt_pool_table *_Atomic nmt_pools[NMT_MAX_CATEGORIES];
extern NMT_HIDDEN struct nmt_pool_table *_Atomic nmt_newest_pool_table;

#define NMT_EACH_POOL_TABLE(table)                                                                 \
    for (struct nmt_pool_table *table = atomic_load(&nmt_newest_pool_table); (table) != NULL;      \
         (table) = (table)->older)

NMT_INLINE struct nmt_pool_table *nmt_pool_of(nmt_category category)
{
    /* Acquire, pairs with the CAS in table_for(). */
    return category < NMT_MAX_CATEGORIES
               ? atomic_load_explicit(&nmt_pools[category], memory_order_acquire)
               : NULL;
}

static inline bool nmt_is_block_range(const void *block, size_t bytes)
{
    return bytes <= NMT_MAX_BLOCK_BYTES && (uintptr_t)block + bytes >= (uintptr_t)block;
}

/* The category whose pool a handle uses; NMT_NO_CATEGORY if it is unknown. */
nmt_category nmt_pool_named(nmt_category name);

/* For a block that has left its table. */
void nmt_pool_count_out(const struct nmt_pool_table *table, struct nmt_block entry);

/* Takes a block out of whichever table has it, and returns that; or NULL. */
struct nmt_pool_table *nmt_pool_take(struct nmt_pool_table *pool, const void *block,
                                     struct nmt_block *entry);

/* For a block that has been counted. */
nmt_status nmt_pool_put(struct nmt_pool_table *table, const void *block, struct nmt_block entry);

/* The table in which a block belongs, given the ticket of any that it replaces; or NULL if there is
 * no memory. */
struct nmt_pool_table *nmt_pool_destination(nmt_category pool, nmt_category category,
                                            const void *block, size_t bytes, nmt_ticket replaced);

/* Counts a call for a block or a pool that is unknown, and returns its status. */
NMT_COLD nmt_status nmt_pool_miss(nmt_category pool);

#endif
