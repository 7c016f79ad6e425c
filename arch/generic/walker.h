/* The stack walker for any CPU: the compiler's unwinder, which trusts the stack. */
#ifndef NMT_ARCH_GENERIC_WALKER_H
#define NMT_ARCH_GENERIC_WALKER_H

#include "arch/stack.h"

struct nmt_caller {
    uintptr_t address;
};

#define NMT_CALLER()                                                                               \
    ((struct nmt_caller){(uintptr_t)__builtin_extract_return_addr(__builtin_return_address(0))})

NMT_INLINE uintptr_t nmt_caller_address(struct nmt_caller caller)
{
    return caller.address;
}

#define NMT_SUSPEND_TAG_CHECKS() ((void)0)

struct nmt_walker {
    struct nmt_trail trail;
    uintptr_t addresses[NMT_MAX_DEPTH]; /* innermost first */
};

/* This walker knows no bounds, so every caller is on its thread's stack, of which nothing is known.
 */
#define nmt_caller_slot(caller) ((void)(caller), (uintptr_t)0)
#define nmt_walker_thread_home(walker, caller, home)                                               \
    ((void)(walker), (void)(caller), *(home) = (struct nmt_home){0}, true)
#define nmt_walked_home(walker, limit)    ((void)(walker), (void)(limit), (struct nmt_home){0})
#define nmt_walk_ended_below(walker, top) ((void)(walker), (void)(top), false)

/* Leaves the innermost depth frames in the trail, or all that there are. */
struct nmt_stack nmt_walk(struct nmt_walker *walker, struct nmt_caller caller,
                          const struct nmt_home *home, uint32_t depth);

#endif
