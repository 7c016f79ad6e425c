/* The bounds of stacks that are no thread's own: those of fibers, coroutines and signal handlers.
 *
 * Such a stack can be unmapped at any time, so a walk that knows nothing checks each page with a
 * system call. nmt remembers where that walk's frames ended, and which block or region they lay in.
 * While that lasts, later walks from the same page trust the pages in between. The block alone
 * would not do: it may hold guard pages, or the stacks of other fibers. */
#ifndef NMT_STACK_FIBERS_H
#define NMT_STACK_FIBERS_H

#include "walker.h"

/* Its range is empty unless the stack is known. */
struct nmt_home nmt_fiber_home(uintptr_t slot);

/* After a walk that left the fiber's home. */
void nmt_fiber_learn(const struct nmt_walker *walker, struct nmt_caller caller);

NMT_INLINE struct nmt_home nmt_home_of(struct nmt_walker *walker, struct nmt_caller caller)
{
    struct nmt_home home;
    return nmt_walker_thread_home(walker, caller, &home) ? home
                                                         : nmt_fiber_home(nmt_caller_slot(caller));
}

#endif
