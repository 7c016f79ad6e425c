/* The bounds of stacks that are no thread's own: those of fibers, coroutines and signal handlers.
 *
 * Such a stack can be unmapped at any time, so a walk that knows nothing checks each page with a
 * system call. nmt remembers where that walk's frames ended, and which block or region they lay in.
 * Later walks from the same page trust the pages in between, while that holder lasts and no call
 * has unmapped or protected any page. Only the shim sees all such calls: without it, the pages are
 * checked before each walk, which can then still be cached or reused. */
#ifndef NMT_STACK_FIBERS_H
#define NMT_STACK_FIBERS_H

#include "walker.h"

/* Its range is empty unless the stack is known. */
struct nmt_home nmt_fiber_home(uintptr_t slot);

/* After each walk on a fiber. */
void nmt_fiber_learn(struct nmt_walker *walker, struct nmt_caller caller,
                     const struct nmt_home *home);

/* Around each call of the host's that may make a page unreadable. */
void nmt_fibers_unmapping_begin(void);
void nmt_fibers_unmapping_end(void);

NMT_INLINE struct nmt_home nmt_home_of(struct nmt_walker *walker, struct nmt_caller caller)
{
    struct nmt_home home;
    return nmt_walker_thread_home(walker, caller, &home) ? home
                                                         : nmt_fiber_home(nmt_caller_slot(caller));
}

#endif
