/* One careful step from a frame to its caller, for all that the walker's loop does not handle. */
#ifndef NMT_ARCH_COMMON_STEP_H
#define NMT_ARCH_COMMON_STEP_H

#include "arch/common/rules.h"

/* Every read of a stack. Stacks hold the sanitizers' red zones, and words that were never written.
 */
__attribute__((no_sanitize("address", "thread", "alignment"))) static inline uintptr_t
nmt_stack_word(const uintptr_t *at)
{
    return nmt_without_signature(*at);
}

/* A frame, as its callee would leave it on return. */
struct nmt_step {
    uintptr_t slot; /* the word below the frame's sp */
    uintptr_t address;
    uintptr_t fp;
    nmt_packed_rule rule;
    struct nmt_gap gap; /* from where address was found up to slot; 0 if it was in a register */
};

NMT_INLINE uintptr_t nmt_step_source(const struct nmt_step *step)
{
    return step->slot - nmt_gap_bytes(step->gap);
}

/* What is known to be readable. The thread's own stack stays mapped while the thread lives, and a
 * walk's home while the walk lasts. Anywhere else each page is checked each time. */
struct nmt_bounds {
    struct nmt_home home;
    struct nmt_range thread;
    uintptr_t thread_floor; /* the thread's stack reaches no lower */
    uintptr_t last_word; /* readable from the current frame's slot up to this word's home space */
    bool has_left_home;  /* during this walk */
};

/* Whether a slot that is known to be readable lies on the thread's own stack. */
bool nmt_bounds_reach(struct nmt_bounds *bounds, uintptr_t slot);

/* Sets last_word for a frame whose slot is known to be readable. */
void nmt_bounds_move(struct nmt_bounds *bounds, uintptr_t slot);

/* Where the registers of interrupted code lie, as each signal_frame.h tells. fp is 0 if it is still
 * in its register. */
struct nmt_signal_frame {
    uintptr_t sp, pc, fp;
};

/* How the walk came to a frame. */
enum nmt_step_origin { NMT_FROM_CALLEE, NMT_FROM_START, NMT_FROM_SIGNAL /* which is step[-1] */ };

enum nmt_step_outcome {
    NMT_STEP_TAKEN, /* step[1] is the caller, but for its rule */
    NMT_STEP_LAST,  /* step is the last frame; step[1] is a word that showed it, or has no slot */
    NMT_STEP_NO_FRAME, /* step is no frame */
};

/* Completes step->rule. Unless the step is taken, *end says why. */
enum nmt_step_outcome nmt_step_out(struct nmt_bounds *bounds, struct nmt_step *step,
                                   enum nmt_step_origin origin, enum nmt_stack_end *end);

#endif
