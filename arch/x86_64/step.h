/* One careful step from a frame to its caller, for all that the walker's loop does not handle. */
#ifndef NMT_ARCH_X86_64_STEP_H
#define NMT_ARCH_X86_64_STEP_H

#include "arch/x86_64/rules.h"

/* Every read of a stack. Stacks hold the sanitizers' red zones, and words that were never written.
 */
__attribute__((no_sanitize("address", "thread", "alignment"))) static inline uintptr_t
nmt_stack_word(const uintptr_t *at)
{
    return *at;
}

/* A frame, as its callee would leave it on return. */
struct nmt_step {
    uintptr_t slot; /* where address was found: 8 below the frame's rsp */
    uintptr_t address;
    uintptr_t rbp;
    nmt_packed_rule rule;
};

/* What is known to be readable. The thread's own stack stays mapped while the thread lives, and a
 * walk's home while the walk lasts. Anywhere else each page is checked each time. */
struct nmt_bounds {
    struct nmt_home home;
    struct nmt_range thread;
    uintptr_t thread_floor; /* the thread's stack reaches no lower */
    uintptr_t last_word;    /* readable from the current frame's slot up to this word */
    bool has_left_home;     /* during this walk */
};

/* Whether a slot that is known to be readable lies on the thread's own stack. */
bool nmt_bounds_reach(struct nmt_bounds *bounds, uintptr_t slot);

/* Sets last_word for a frame whose slot is known to be readable. */
void nmt_bounds_move(struct nmt_bounds *bounds, uintptr_t slot);

enum nmt_step_outcome {
    NMT_STEP_TAKEN, /* step[1] is the caller, but for its rule */
    NMT_STEP_LAST,  /* step is the last frame; step[1] is a word that showed it, or has no slot */
    NMT_STEP_NO_FRAME, /* step is no frame */
};

/* Completes step->rule. Unless the step is taken, *end says why. is_sure: step is known to be a
 * frame, whatever precedes its address. */
enum nmt_step_outcome nmt_step_out(struct nmt_bounds *bounds, struct nmt_step *step, bool is_sure,
                                   enum nmt_stack_end *end);

#endif
