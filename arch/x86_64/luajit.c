/* LuaJIT registers tables for its traces, but only to name a handler: they give no rule.
 *
 * The interpreter jumps to a trace, which puts its spilled values below the interpreter's frame.
 * That frame has a fixed size, and is known for sure: it points at the Lua state, which points
 * back. The offsets are those of LuaJIT 2.1 with 64-bit references, its default. */
#include "arch/common/step.h"

enum {
    WORD_BYTES = sizeof(uintptr_t),
    FRAME_ALIGNMENT = 16,
    MOST_SPILLED_BYTES = 1024 + FRAME_ALIGNMENT,
    FRAME_BYTES = 80, /* with the return address, below which rbp is saved */
    STATE_IN_FRAME = 16,
    FRAME_IN_STATE = 80,
    FRAME_FLAGS = 3,
};

static uintptr_t word_or_zero(uintptr_t address, struct nmt_range readable)
{
    bool can_read = address % WORD_BYTES == 0 &&
                    (nmt_range_holds(readable, address) || nmt_os_is_readable(address));
    return can_read ? nmt_stack_word((const uintptr_t *)address) : 0;
}

static bool is_interpreters(uintptr_t frame, struct nmt_range stack)
{
    struct nmt_os_module caller;
    if (!nmt_os_find_module(word_or_zero(frame + FRAME_BYTES - WORD_BYTES, stack), &caller))
        return false;
    const uintptr_t state = word_or_zero(frame + STATE_IN_FRAME, stack);
    return (word_or_zero(state + FRAME_IN_STATE, stack) & ~(uintptr_t)FRAME_FLAGS) == frame;
}

struct nmt_rule nmt_rule_of_trace(uintptr_t slot, uintptr_t last_word)
{
    const struct nmt_range stack = {slot, last_word + WORD_BYTES};
    for (int32_t spilled = 0; spilled <= MOST_SPILLED_BYTES; spilled += FRAME_ALIGNMENT)
        if (is_interpreters(slot + WORD_BYTES + (uintptr_t)spilled, stack))
            return (struct nmt_rule){NMT_RULE_SP, spilled + FRAME_BYTES,
                                     .fp_offset = -2 * WORD_BYTES, .ra_offset = -WORD_BYTES};
    return (struct nmt_rule){.kind = NMT_RULE_NONE};
}
