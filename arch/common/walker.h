/* The stack walker for each CPU that has a cpu.h. It needs no frame pointers, and checks the bounds
 * of every read. */
#ifndef NMT_ARCH_COMMON_WALKER_H
#define NMT_ARCH_COMMON_WALKER_H

#include "arch/common/step.h"

/* Where on its stack the caller is. */
NMT_INLINE uintptr_t nmt_caller_slot(struct nmt_caller caller)
{
    return (uintptr_t)caller.slot;
}

/* Odd, so that an even value can stand for any fp. */
NMT_INLINE uintptr_t nmt_needed_fp(uintptr_t fp)
{
    return 2 * fp + 1;
}

/* A word of the stack that the last walk depended on. */
struct nmt_witness {
    const uintptr_t *at;
    uintptr_t value;
    uintptr_t fp;       /* of a frame: nmt_needed_fp() of its fp, or 0 if nothing depended on it */
    uint32_t frame;     /* if value is a return address, its place in the trail; otherwise 0 */
    struct nmt_gap gap; /* as in its step */
};

struct nmt_walker {
    struct nmt_bounds bounds;
    uintptr_t first_slot; /* of the last walk */
    struct nmt_trail trail;
    struct nmt_step steps[NMT_TRAIL_FRAMES + 1];
    /* Those of the trail, all on the home stack unless it is stale. Outermost first, after one that
     * is above all and before one that never holds. */
    struct nmt_witness witnesses[3 * NMT_TRAIL_FRAMES + 3];
};

/* False if the caller is on another stack than its thread's own. */
NMT_INLINE bool nmt_walker_thread_home(struct nmt_walker *walker, struct nmt_caller caller,
                                       struct nmt_home *home)
{
    struct nmt_bounds *bounds = &walker->bounds;
    if (NMT_OS_TRACKS_STACKS) {
        bounds->thread = nmt_os_current_stack();
        bounds->thread_floor = bounds->thread.start;
    }
    bool is_own = NMT_LIKELY(nmt_range_holds(bounds->thread, (uintptr_t)caller.slot)) ||
                  nmt_bounds_reach(bounds, (uintptr_t)caller.slot);
    *home = (struct nmt_home){bounds->thread, .is_whole = true};
    return is_own;
}

/* Leaves at least the innermost depth frames in the trail, or all that there are. home holds the
 * caller, or is empty. If the walk leaves it, the trail is stale. */
struct nmt_stack nmt_walk(struct nmt_walker *walker, struct nmt_caller caller,
                          const struct nmt_home *home, uint32_t depth);

/* After a walk that left a stale trail: the part of its first stack that its frames lie in, as far
 * as that is below limit. */
struct nmt_home nmt_walked_home(const struct nmt_walker *walker, uintptr_t limit);

/* After a walk that stayed at home: whether the stack ended before that home does. */
NMT_INLINE bool nmt_walk_ended_below(const struct nmt_walker *walker, uintptr_t top)
{
    const struct nmt_witness *outermost = &walker->witnesses[1];
    return walker->trail.end != NMT_STACK_CUT &&
           (uintptr_t)(outermost->at + 1) + nmt_gap_bytes(outermost->gap) < top;
}

#endif
