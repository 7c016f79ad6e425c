/* What the stack walkers of all CPUs have in common. Each CPU's folder has a walker.h with:
 *
 *   struct nmt_caller, NMT_CALLER()   the frame that called the function which evaluates the macro
 *   struct nmt_walker                 one thread's state; zeroed memory is a valid one
 *   nmt_walk(), nmt_walker_code(), nmt_walker_address(), nmt_walker_reset(), nmt_walker_forget() */
#ifndef NMT_ARCH_STACK_H
#define NMT_ARCH_STACK_H

#include <stdint.h>

/* Why a stack has no further frames. */
enum nmt_stack_end {
    NMT_STACK_WHOLE,      /* it reached the thread's or coroutine's first frame */
    NMT_STACK_CUT,        /* at the depth limit, or for lack of room */
    NMT_STACK_NO_RULE,    /* at code with no unwind tables and no usable frame pointer */
    NMT_STACK_UNREADABLE, /* the next frame lies outside the stack */
};

#endif
