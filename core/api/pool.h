/* Pools: a block table for each category that has been used as one. */
#ifndef NMT_API_POOL_H
#define NMT_API_POOL_H

#include "heap/blocks.h"

/* The next pool, from *category on, that may have a block between the addresses first and last.
 * Sets *category to its name. NULL if there is none. */
struct nmt_block_table *nmt_pool_next(nmt_category *category, uintptr_t first, uintptr_t last);

#endif
