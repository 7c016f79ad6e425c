#include "arch/common/step.h"

#include "signal_frame.h"

/* A larger page is taken for several. */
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
    bounds->last_word = end - WORD_BYTES - NMT_OS_HOME_SPACE_BYTES;
}

struct reader {
    struct nmt_bounds *bounds;
    uintptr_t slot;
    uintptr_t checked_page;
    bool has_failed;
    bool is_interrupted; /* and its link register is known */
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

/* source holds the return address. fp_address is 0 if the caller's fp is still in the register.
 * The slot is read in any case, since the next step takes it to be readable. */
static void arrive(struct reader *reader, struct nmt_step *step, uintptr_t slot, uintptr_t source,
                   uintptr_t fp_address)
{
    step[1].slot = slot;
    step[1].gap = nmt_gap_of(slot - source);
    step[1].fp = fp_address != 0 ? read_word(reader, fp_address) : step->fp;
    step[1].address = read_word(reader, source);
    if (NMT_HAS_LINK_REGISTER && source != slot)
        read_word(reader, slot);
}

static void follow_plain(struct reader *reader, struct nmt_step *step, uintptr_t base)
{
    uintptr_t slot = base + nmt_rule_offset(step->rule), fp_bytes = nmt_rule_fp_bytes(step->rule);
    uintptr_t source = slot - nmt_gap_bytes(nmt_rule_gap(step->rule));
    arrive(reader, step, slot, source, fp_bytes != 0 ? source - fp_bytes : 0);
}

/* Only a function that a signal has interrupted can have its return address in a register. */
static void follow_unusual(struct reader *reader, struct nmt_step *step)
{
    struct nmt_rule rule = nmt_rule_in_full(step->address);
    bool is_from_fp = rule.kind == NMT_RULE_FP || rule.kind == NMT_RULE_REALIGNED;
    uintptr_t cfa = (is_from_fp ? step->fp : step->slot + WORD_BYTES) + (uintptr_t)rule.cfa_offset;
    if (rule.kind == NMT_RULE_SP_SAVED || rule.kind == NMT_RULE_REALIGNED)
        cfa = read_word(reader, cfa) + (uintptr_t)rule.cfa_addend;
    uintptr_t fp_address = rule.fp_offset != 0 ? cfa + (uintptr_t)nmt_fp_offset_of(rule) : 0;
    uintptr_t slot = cfa - WORD_BYTES;
    arrive(reader, step, slot, rule.ra_offset != 0 ? cfa + (uintptr_t)rule.ra_offset : slot,
           rule.kind == NMT_RULE_REALIGNED ? step->fp : fp_address);
    if (rule.ra_offset == 0 && reader->is_interrupted)
        step[1].address = read_word(reader, step[-1].slot + WORD_BYTES + NMT_SIGNAL_LINK_OFFSET);
    reader->has_failed |=
        rule.kind >= NMT_RULE_SIGNAL || (rule.ra_offset == 0 && !reader->is_interrupted);
}

static void follow_signal(struct reader *reader, struct nmt_step *step)
{
    const struct nmt_signal_frame saved =
        nmt_signal_frame_of(step->slot + WORD_BYTES, step->address);
    uintptr_t slot = read_word(reader, saved.sp) - WORD_BYTES;
    uintptr_t pc = read_word(reader, saved.pc);
    arrive(reader, step, slot, slot, saved.fp);
    step[1].address = pc + 1;
}

static bool leads_out_of(struct nmt_range stack, const struct nmt_step *step)
{
    return nmt_range_holds(stack, step->slot) && !nmt_range_holds(stack, step->fp + WORD_BYTES);
}

/* With a link register a frame record may lie anywhere in its frame, so it does not tell where the
 * caller's frame begins. The caller's own record does, and its rule says how far into the frame. */
static void place_by_own_record(struct reader *reader, struct nmt_step *caller,
                                nmt_packed_rule rule)
{
    const uintptr_t source = caller->slot;
    const uintptr_t slot =
        caller->fp + WORD_BYTES + nmt_gap_bytes(nmt_rule_gap(rule)) - nmt_rule_offset(rule);
    if (nmt_rule_kind(rule) != NMT_STEP_SP || nmt_rule_fp_bytes(rule) != WORD_BYTES ||
        slot - source > LARGEST_GUESSED_FRAME_BYTES)
        return;
    caller->slot = slot;
    caller->gap = nmt_gap_of(slot - source);
    read_word(reader, slot);
    /* Then no witness would stand for the caller's fp. */
    reader->bounds->has_left_home |= reader->has_failed;
}

static bool follow_frame_pointer(struct reader *reader, struct nmt_step *step)
{
    const struct nmt_bounds *bounds = reader->bounds;
    if (step->fp - step->slot > LARGEST_GUESSED_FRAME_BYTES || leads_out_of(bounds->thread, step) ||
        (bounds->home.is_whole && leads_out_of(bounds->home.range, step)))
        return false;
    arrive(reader, step, step->fp + WORD_BYTES, step->fp + WORD_BYTES, step->fp);
    if (reader->has_failed || step->fp <= step->slot)
        return false;
    const nmt_packed_rule rule = nmt_rule_for(step[1].address);
    if (NMT_HAS_LINK_REGISTER && nmt_rule_is_after_call(rule))
        place_by_own_record(reader, step + 1, rule);
    return !reader->has_failed && nmt_rule_is_after_call(rule);
}

/* Returns why the stack ends here, or NMT_STACK_CUT if it goes on. */
static enum nmt_stack_end follow(struct reader *reader, struct nmt_step *step)
{
    switch (nmt_rule_kind(step->rule)) {
    case NMT_STEP_SP:
        follow_plain(reader, step, step->slot);
        break;
    case NMT_STEP_FP:
        follow_plain(reader, step, step->fp);
        break;
    case NMT_STEP_REALIGNED: {
        uintptr_t slot = read_word(reader, step->fp - nmt_rule_offset(step->rule)) - WORD_BYTES;
        arrive(reader, step, slot, slot, step->fp);
        break;
    }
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
    /* A caller lies above its callee, unless the callee moved to another stack or has no frame. */
    bool goes_back = step[1].slot <= step->slot && step->slot - step[1].slot < PAGE_BYTES &&
                     !(reader->is_interrupted && step[1].slot == step->slot);
    return reader->has_failed || goes_back ? NMT_STACK_UNREADABLE : NMT_STACK_CUT;
}

enum nmt_step_outcome nmt_step_out(struct nmt_bounds *bounds, struct nmt_step *step,
                                   enum nmt_step_origin origin, enum nmt_stack_end *end)
{
    if (nmt_rule_code(step->rule) == 0)
        step->rule = nmt_rule_for(step->address);
    if (nmt_rule_code(step->rule) == 0) {
        if (origin == NMT_FROM_CALLEE && !nmt_rule_is_after_call(step->rule)) {
            *end = step->address == 0 ? NMT_STACK_WHOLE : NMT_STACK_UNREADABLE;
            return NMT_STEP_NO_FRAME;
        }
        step->rule = nmt_rule_for_generated(step->address, step->slot, bounds->last_word);
    }
    struct reader reader = {.bounds = bounds,
                            .slot = step->slot,
                            .is_interrupted = NMT_HAS_LINK_REGISTER && origin == NMT_FROM_SIGNAL};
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
