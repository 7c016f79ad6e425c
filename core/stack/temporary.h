/* A block is temporary if its free is the next thing that its thread does to the heap.
 *
 * So a shard keeps the address of its newest block, until the next free of a block that has a site.
 * The fast path of malloc() has to put that address aside anyway, while it looks for the site. */
#ifndef NMT_STACK_TEMPORARY_H
#define NMT_STACK_TEMPORARY_H

#include "thread/shard.h"

/* The slow paths know a block by its ticket and size alone. Before those count a free, this takes
 * the place of newest_block if it is the block in question. */
#define NMT_BLOCK_IN_HAND ((void *)1)

/* For a block that is being counted out of its site; block may be NMT_BLOCK_IN_HAND. */
NMT_INLINE bool nmt_is_temporary(const struct nmt_shard *shard, const void *block)
{
    return shard->newest_block == block;
}

NMT_INLINE void nmt_take_in_hand(struct nmt_shard *shard, const void *block)
{
    shard->newest_block = nmt_is_temporary(shard, block) ? NMT_BLOCK_IN_HAND : NULL;
}

/* The thread's shard, for a caller that is outside it and about to change newest_block. NULL in a
 * signal handler that has interrupted nmt, whose fast path may need that address. */
NMT_INLINE struct nmt_shard *nmt_resting_shard(void)
{
    return nmt_load(&nmt_self.key) != NMT_KEY_BUSY ? nmt_self.shard : NULL;
}

#endif
