/* What the two stack walkers, in common/ and generic/, share. Each has a walker.h with
 *
 *   NMT_CALLER()         names the frame that called the function which evaluates it
 *   struct nmt_walker    one thread's state, with a trail; zeroed memory is a valid one
 *
 * and the functions that common/walker.h describes. It also implements those at the end of this
 * file. */
#ifndef NMT_ARCH_STACK_H
#define NMT_ARCH_STACK_H

#include "base/upcalls.h"
#include "os/os.h"

#define NMT_MAX_DEPTH 512
/* A walker may know more frames than it is asked for, to have them when the stack shrinks. */
#define NMT_TRAIL_FRAMES 768

/* Set in the code of a frame whose module may be unloaded, or that lies in no module. */
#define NMT_CODE_IS_TRANSIENT (UINT32_C(1) << 31)

/* Why a stack has no further frames. */
enum nmt_stack_end {
    NMT_STACK_WHOLE,      /* it reached the thread's or coroutine's first frame */
    NMT_STACK_CUT,        /* at the depth limit, or for lack of room */
    NMT_STACK_NO_RULE,    /* at code with no unwind tables and no usable frame pointer */
    NMT_STACK_UNREADABLE, /* the next frame lies outside the stack, or holds no return address */
};

struct nmt_trail_frame {
    uint64_t hash; /* of the codes from the outermost frame to this one */
    uintptr_t address;
    uint32_t code;
    uint32_t code_bits; /* the OR of the same codes */
};

/* The frames of the last walk, from the outermost at 1 to the innermost at count. */
struct nmt_trail {
    uint32_t count;
    enum nmt_stack_end end;
    bool is_stale; /* the next walk must not build on these frames */
    uint32_t power_depth;
    uint64_t power; /* NMT_TRAIL_BASE to that power */
    struct nmt_trail_frame frames[1 + NMT_TRAIL_FRAMES];
};

/* The innermost depth frames of a trail. */
struct nmt_stack {
    uint64_t hash;
    uint32_t depth;
    enum nmt_stack_end end;
};

/* The hash is a polynomial in this, so that outer frames can be taken off it again. */
#define NMT_TRAIL_BASE UINT64_C(0x9e3779b97f4a7c15)

/* Fills in the frame that follows outer. */
NMT_INLINE void nmt_frame_follow(struct nmt_trail_frame *outer, uintptr_t address, uint32_t code)
{
    uint64_t term = code * UINT64_C(0xd6e8feb86659fd93);
    outer[1].hash = outer->hash * NMT_TRAIL_BASE + (term ^ term >> 32);
    outer[1].address = address;
    outer[1].code = code;
    outer[1].code_bits = outer->code_bits | code;
}

NMT_INLINE struct nmt_stack nmt_trail_stack(struct nmt_trail *trail, uint32_t depth)
{
    uint64_t hash = trail->frames[trail->count].hash;
    if (NMT_LIKELY(trail->count <= depth))
        return (struct nmt_stack){hash, trail->count, trail->end};
    if (NMT_UNLIKELY(trail->power_depth != depth)) {
        trail->power = 1;
        for (trail->power_depth = 0; trail->power_depth < depth; trail->power_depth++)
            trail->power *= NMT_TRAIL_BASE;
    }
    hash -= trail->frames[trail->count - depth].hash * trail->power;
    return (struct nmt_stack){hash, depth, NMT_STACK_CUT};
}

/* The stack that a walk begins on, as far as it is known to stay readable: a thread's own, or a
 * fiber's. Reads there need no check, and earlier walks there may be reused. It may be empty. */
struct nmt_home {
    struct nmt_range range;
    bool is_fiber;
    bool is_whole; /* the stack has no frames above it */
};

/* The part of an unwind table that covers one routine. */
struct nmt_unwind_entry {
    struct nmt_range code;
    struct nmt_unwind_part {
        const uint8_t *start;
        size_t bytes;
    } common, program; /* its whole CIE, and the instructions of its FDE */
};

/* Visits the entries that the walker can use in a table as __register_frame() takes it. Reads only
 * what is readable, whatever the table holds. */
void nmt_unwind_table_visit(const void *table, void (*take)(const struct nmt_unwind_entry *entry));

struct nmt_walker;

/* Forgets the last stack, and whose it was. */
void nmt_walker_reset(struct nmt_walker *walker);
/* Forgets what all walkers have learned about transient code. Each trail is then stale. */
void nmt_walkers_forget_transient_code(void);

#endif
