/* Decides which blocks get a stack, at each level. ledger/sampling.h has the reasoning.
 *
 * Every allocation takes its size from the shard's bytes_until_stack, and one that leaves that
 * below zero is due. At detail level it always is below zero, and at summary level never. */
#ifndef NMT_STACK_SAMPLER_H
#define NMT_STACK_SAMPLER_H

#include "thread/shard.h"

NMT_INLINE bool nmt_stack_is_due(struct nmt_shard *shard, uint64_t bytes)
{
    return NMT_UNLIKELY((shard->bytes_until_stack -= (int64_t)bytes) < 0);
}

/* Sets bytes_until_stack for the shard's level. Exponential gaps have no memory, so doing this at
 * any moment causes no bias. */
void nmt_sampler_restart(struct nmt_shard *shard);

/* For a block that is due. Returns whether it gets a stack, and sets the size class of its site. */
bool nmt_sampler_takes(struct nmt_shard *shard, uint64_t bytes, unsigned *size_class);

#endif
