#include "stack/site.h"

#include <nmt/stack.h>

#include <string.h>

static size_t capture(struct nmt_walker *walker, struct nmt_caller caller, void **frames,
                      size_t count, size_t skip)
{
    uint32_t depth = (uint32_t)NMT_MIN(NMT_MIN(count, NMT_MAX_DEPTH) + skip, NMT_MAX_DEPTH);
    struct nmt_home home = nmt_home_of(walker, caller);
    depth = nmt_stack_here(walker, caller, &home, depth).depth;
    const struct nmt_trail *trail = &walker->trail;
    size_t stored = 0;
    for (; skip + stored < depth; stored++)
        frames[stored] = (void *)trail->frames[trail->count - skip - stored].address;
    return stored;
}

size_t nmt_stack_capture(void **frames, size_t count, size_t skip)
{
    if (frames == NULL || count == 0)
        return 0;
    struct nmt_shard *shard = nmt_shard_is_open() ? nmt_shard_enter_fast() : nmt_shard_enter_slow();
    size_t stored = 0;
    if (shard != NULL) {
        if (skip < NMT_MAX_DEPTH && nmt_stack_state_of(shard) != NULL)
            stored = capture(&shard->stacks->walker, NMT_CALLER(), frames, count, skip);
        nmt_shard_leave(shard);
    }
    memset(frames + stored, 0, (count - stored) * sizeof *frames);
    return stored;
}
