#include "arch/x86_64/step.h"

#include "signal_frame.h"

enum { WORD_BYTES = sizeof(uintptr_t), PAGE_BYTES = 4096, LARGEST_GUESSED_FRAME_BYTES = 1 << 20 };

#define SURE_STACK_BYTES (8u << 20)

static bool is_home(const struct nmt_bounds *bounds, uintptr_t address)
{
    return nmt_range_holds(bounds->home.range, address);
}

/* The thread's stack reaches down to slot if all between is readable. Going upwards, no check can
 * make the main thread's stack grow. Where a sandbox forbids the check, a stack of the usual size
 * is trusted. */
static void extend_thread(struct nmt_bounds *bounds, uintptr_t slot)
{
    uintptr_t low = slot & ~(uintptr_t)(PAGE_BYTES - 1);
    for (uintptr_t page = low + PAGE_BYTES; page < bounds->thread.start; page += PAGE_BYTES) {
        if (slot >= bounds->thread.end - SURE_STACK_BYTES ? nmt_os_is_unreadable(page)
                                                          : !nmt_os_is_readable(page)) {
            bounds->thread_floor = page;
            return;
        }
    }
    bounds->thread.start = NMT_MAX(low, bounds->thread_floor);
}

bool nmt_bounds_reach(struct nmt_bounds *bounds, uintptr_t slot)
{
    if (bounds->thread.end == 0) {
        struct nmt_os_stack stack = nmt_os_thread_stack();
        bounds->thread_floor = stack.floor;
        bounds->thread = (struct nmt_range){stack.top, stack.top};
    }
    if (slot < bounds->thread.start && slot >= bounds->thread_floor)
        extend_thread(bounds, slot);
    return nmt_range_holds(bounds->thread, slot);
}

void nmt_bounds_move(struct nmt_bounds *bounds, uintptr_t slot)
{
    uintptr_t end = bounds->home.range.end;
    if (!is_home(bounds, slot)) {
        end = nmt_bounds_reach(bounds, slot) ? bounds->thread.end : (slot | (PAGE_BYTES - 1)) + 1;
        bounds->has_left_home = true;
    }
    bounds->last_word = end - WORD_BYTES;
}

struct reader {
    struct nmt_bounds *bounds;
    uintptr_t slot;
    uintptr_t checked_page;
    bool has_failed;
};

static uintptr_t read_word(struct reader *reader, uintptr_t address)
{
    struct nmt_bounds *bounds = reader->bounds;
    uintptr_t page = address & ~(uintptr_t)(PAGE_BYTES - 1);
    if (reader->has_failed || address % WORD_BYTES != 0 || page == 0) {
        reader->has_failed = true;
        return 0;
    }
    if (!is_home(bounds, address) && (address < reader->slot || address > bounds->last_word)) {
        if (page != reader->checked_page && !nmt_range_holds(bounds->thread, address) &&
            !nmt_os_is_readable(address)) {
            reader->has_failed = true;
            return 0;
        }
        reader->checked_page = page;
        bounds->has_left_home = true;
    }
    return nmt_stack_word((const uintptr_t *)address);
}

/* rbp_address is 0 if the caller's rbp is still in the register. */
static void arrive(struct reader *reader, struct nmt_step *step, uintptr_t slot,
                   uintptr_t rbp_address)
{
    step[1].slot = slot;
    step[1].rbp = rbp_address != 0 ? read_word(reader, rbp_address) : step->rbp;
    step[1].address = read_word(reader, slot);
}

static void follow_plain(struct reader *reader, struct nmt_step *step, uintptr_t base)
{
    uintptr_t slot = base + nmt_rule_offset(step->rule), rbp_bytes = nmt_rule_rbp_bytes(step->rule);
    arrive(reader, step, slot, rbp_bytes != 0 ? slot - rbp_bytes : 0);
}

static void follow_unusual(struct reader *reader, struct nmt_step *step)
{
    struct nmt_rule rule = nmt_rule_in_full(step->address);
    bool is_from_rbp = rule.kind == NMT_RULE_RBP || rule.kind == NMT_RULE_REALIGNED;
    uintptr_t cfa =
        (is_from_rbp ? step->rbp : step->slot + WORD_BYTES) + (uintptr_t)rule.cfa_offset;
    if (rule.kind == NMT_RULE_RSP_SAVED || rule.kind == NMT_RULE_REALIGNED)
        cfa = read_word(reader, cfa) + (uintptr_t)rule.cfa_addend;
    uintptr_t rbp_address = rule.rbp_offset != 0 ? cfa + (uintptr_t)rule.rbp_offset : 0;
    arrive(reader, step, cfa - WORD_BYTES,
           rule.kind == NMT_RULE_REALIGNED ? step->rbp : rbp_address);
    reader->has_failed |= rule.kind >= NMT_RULE_SIGNAL;
}

static void follow_signal(struct reader *reader, struct nmt_step *step)
{
    uintptr_t saved = step->slot + WORD_BYTES;
    uintptr_t rsp = read_word(reader, saved + NMT_SIGNAL_RSP_OFFSET);
    uintptr_t rip = read_word(reader, saved + NMT_SIGNAL_RIP_OFFSET);
    arrive(reader, step, rsp - WORD_BYTES, saved + NMT_SIGNAL_RBP_OFFSET);
    step[1].address = rip + 1;
}

static bool leads_out_of(struct nmt_range stack, const struct nmt_step *step)
{
    return nmt_range_holds(stack, step->slot) && !nmt_range_holds(stack, step->rbp + WORD_BYTES);
}

static bool follow_frame_pointer(struct reader *reader, struct nmt_step *step)
{
    const struct nmt_bounds *bounds = reader->bounds;
    if (step->rbp - step->slot > LARGEST_GUESSED_FRAME_BYTES ||
        leads_out_of(bounds->thread, step) ||
        (bounds->home.is_whole && leads_out_of(bounds->home.range, step)))
        return false;
    arrive(reader, step, step->rbp + WORD_BYTES, step->rbp);
    return !reader->has_failed && step->rbp > step->slot &&
           nmt_rule_is_after_call(nmt_rule_for(step[1].address));
}

/* Returns why the stack ends here, or NMT_STACK_CUT if it goes on. */
static enum nmt_stack_end follow(struct reader *reader, struct nmt_step *step)
{
    switch (nmt_rule_kind(step->rule)) {
    case NMT_STEP_RSP:
        follow_plain(reader, step, step->slot);
        break;
    case NMT_STEP_RBP:
        follow_plain(reader, step, step->rbp);
        break;
    case NMT_STEP_REALIGNED:
        arrive(reader, step,
               read_word(reader, step->rbp - nmt_rule_offset(step->rule)) - WORD_BYTES, step->rbp);
        break;
    case NMT_STEP_SIGNAL:
        follow_signal(reader, step);
        return reader->has_failed ? NMT_STACK_UNREADABLE : NMT_STACK_CUT;
    case NMT_STEP_OUTERMOST:
        return NMT_STACK_WHOLE;
    case NMT_STEP_GUESS:
        return follow_frame_pointer(reader, step) ? NMT_STACK_CUT : NMT_STACK_NO_RULE;
    default:
        follow_unusual(reader, step);
        break;
    }
    /* A caller lies above its callee, unless the callee moved to another stack. */
    bool goes_back = step[1].slot <= step->slot && step->slot - step[1].slot < PAGE_BYTES;
    return reader->has_failed || goes_back ? NMT_STACK_UNREADABLE : NMT_STACK_CUT;
}

enum nmt_step_outcome nmt_step_out(struct nmt_bounds *bounds, struct nmt_step *step, bool is_sure,
                                   enum nmt_stack_end *end)
{
    if (nmt_rule_code(step->rule) == 0)
        step->rule = nmt_rule_for(step->address);
    if (nmt_rule_code(step->rule) == 0) {
        if (!is_sure && !nmt_rule_is_after_call(step->rule)) {
            *end = step->address == 0 ? NMT_STACK_WHOLE : NMT_STACK_UNREADABLE;
            return NMT_STEP_NO_FRAME;
        }
        step->rule = nmt_rule_for_generated(step->address, step->slot, bounds->last_word);
    }
    struct reader reader = {.bounds = bounds, .slot = step->slot};
    step[1].slot = 0;
    *end = follow(&reader, step);
    if (*end != NMT_STACK_CUT) {
        enum nmt_step_kind kind = nmt_rule_kind(step->rule);
        if (kind != NMT_STEP_GUESS || reader.has_failed || step[1].slot <= step->slot)
            step[1].slot = 0;
        /* These read words that no witness will stand for. */
        if (kind == NMT_STEP_REALIGNED || kind == NMT_STEP_SIGNAL || kind == NMT_STEP_UNUSUAL)
            bounds->has_left_home = true;
        return NMT_STEP_LAST;
    }
    nmt_bounds_move(bounds, step[1].slot);
    return NMT_STEP_TAKEN;
}
