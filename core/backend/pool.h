/* Pools: a block table for each category that has been used as one. */
#ifndef NMT_BACKEND_POOL_H
#define NMT_BACKEND_POOL_H

#include "blocks.h"

/* The pool with the lowest category from *category on, which is set to it; NULL if there is none.
 */
struct nmt_block_table *nmt_pool_next(nmt_category *category);

#endif
