/* Consecutive stacks of a thread share most of their outer frames, so only the rest is walked.
 *
 * A walk from a frame outwards is a function of that frame's slot, its fp, and the words that the
 * walk reads. The walker keeps those words of its last walk as witnesses. If a new walk comes to a
 * frame of the old one, with the same fp where that mattered, and all the witnesses from there
 * outwards still hold, then the rest would come out the same: whatever longjmp, alloca or a change
 * of coroutine did in between. Checking a witness does not wait for the one before; a step does.
 *
 * With a link register the first frame's address is not on the stack. Its witness seldom holds, and
 * the next walk takes one step more. */
#include "arch/common/walker.h"

/* Up to this depth, walking costs less than remembering. */
enum { SHALLOW_DEPTH = 8 };

static const uintptr_t zero;
static const struct nmt_witness never = {.at = &zero, .value = 1};

/* The innermost witness that holds together with all those outside it. */
NMT_INLINE struct nmt_witness *innermost_valid(struct nmt_witness *witness)
{
    for (;; witness += 4) {
        if (nmt_stack_word(witness[1].at) != witness[1].value)
            return witness;
        if (nmt_stack_word(witness[2].at) != witness[2].value)
            return witness + 1;
        if (nmt_stack_word(witness[3].at) != witness[3].value)
            return witness + 2;
        if (nmt_stack_word(witness[4].at) != witness[4].value)
            return witness + 3;
    }
}

NMT_INLINE bool is_same_frame(const struct nmt_witness *witness, const struct nmt_step *step)
{
    return (uintptr_t)witness->at == nmt_step_source(step) && witness->value == step->address &&
           nmt_gap_bytes(witness->gap) == nmt_gap_bytes(step->gap) && witness->frame != 0 &&
           (witness->fp == 0 || witness->fp == nmt_needed_fp(step->fp));
}

/* The step that nearly all frames take. By pack_plain(), its reads lie between the two slots. */
NMT_INLINE bool step_plainly(struct nmt_step *step, uintptr_t last_word)
{
    uintptr_t base = step->slot;
    if (nmt_rule_kind(step->rule) != NMT_STEP_SP) {
        if (nmt_rule_kind(step->rule) != NMT_STEP_FP || step->fp <= base || step->fp > last_word)
            return false;
        base = step->fp;
    }
    uintptr_t slot = base + nmt_rule_offset(step->rule);
    if (NMT_UNLIKELY(slot > last_word))
        return false;
    uintptr_t fp_bytes = nmt_rule_fp_bytes(step->rule);
    step->gap = nmt_rule_gap(step->rule);
    uintptr_t source = slot - nmt_gap_bytes(step->gap);
    uintptr_t saved_fp = nmt_stack_word((const uintptr_t *)(source - fp_bytes));
    step->fp = fp_bytes != 0 ? saved_fp : step->fp;
    step->slot = slot;
    step->address = nmt_stack_word((const uintptr_t *)source);
    return true;
}

/* Walks from steps[0] until it meets a frame whose witnesses hold, the stack ends, or it has taken
 * most frames. Returns the step after the last new frame. *known becomes the frame that it met, or
 * the witness above all: then the step returned is the word that ended the walk, or has no slot. */
NMT_INLINE struct nmt_step *walk_new_frames(struct nmt_walker *walker, struct nmt_step here,
                                            uint32_t most, struct nmt_witness **known)
{
    /* Acquire, pairs with the release in grow(). */
    const struct nmt_rule_table *rules = atomic_load_explicit(&nmt_rules, memory_order_acquire);
    struct nmt_rule_entry *entries = rules->entries;
    const uintptr_t mask = rules->mask;
    struct nmt_witness *witness = *known;
    struct nmt_step *step = walker->steps, *limit = step + most;
    enum nmt_stack_end end = NMT_STACK_CUT;
    do {
        while ((uintptr_t)witness->at < nmt_step_source(&here))
            witness--;
        if (is_same_frame(witness, &here)) {
            *step = here;
            *known = witness;
            return step;
        }
        here.rule = nmt_rule_cached(entries, mask, here.address);
        *step = here;
        if (NMT_UNLIKELY(!step_plainly(&here, walker->bounds.last_word))) {
            enum nmt_step_origin origin = step == walker->steps ? NMT_FROM_START
                                          : nmt_rule_kind(step[-1].rule) == NMT_STEP_SIGNAL
                                              ? NMT_FROM_SIGNAL
                                              : NMT_FROM_CALLEE;
            enum nmt_step_outcome outcome = nmt_step_out(&walker->bounds, step, origin, &end);
            if (outcome != NMT_STEP_TAKEN) {
                step += outcome == NMT_STEP_LAST;
                break;
            }
            here = step[1];
        }
    } while (++step != limit);
    if (step == limit && end == NMT_STACK_CUT)
        step->slot = 0;
    walker->trail.end = end;
    *known = walker->witnesses;
    return step;
}

NMT_INLINE struct nmt_witness *add_word(struct nmt_witness *last, uintptr_t at, uintptr_t value)
{
    last[1] = (struct nmt_witness){.at = (const uintptr_t *)at, .value = value};
    return last + 1;
}

/* Adds what the step to step[1] read, beside the return address. *needs_fp says whether the walk
 * depended on the fp of step[1], and then on that of step. */
NMT_INLINE struct nmt_witness *add_fp_witnesses(struct nmt_witness *last,
                                                const struct nmt_step *step, bool *needs_fp)
{
    enum nmt_step_kind kind = nmt_rule_kind(step->rule);
    uintptr_t fp_bytes = nmt_rule_fp_bytes(step->rule);
    uintptr_t saved_at = fp_bytes != 0 ? nmt_step_source(step + 1) - fp_bytes : 0;
    if (NMT_UNLIKELY(kind > NMT_STEP_FP)) {
        if (kind != NMT_STEP_REALIGNED && kind != NMT_STEP_GUESS) {
            *++last = never; /* too rare to be worth describing */
            return last;
        }
        if (kind == NMT_STEP_REALIGNED)
            last = add_word(last, step->fp - nmt_rule_offset(step->rule),
                            step[1].slot + sizeof(uintptr_t));
        saved_at = step->fp;
        *needs_fp |= NMT_HAS_LINK_REGISTER; /* for place_by_own_record() */
    }
    if (*needs_fp && saved_at != 0)
        last = add_word(last, saved_at, step[1].fp);
    *needs_fp = kind != NMT_STEP_SP || saved_at == 0;
    return last;
}

/* Puts the steps before end on the trail, outermost first, inside the frame that last describes. */
NMT_INLINE void extend_trail(struct nmt_walker *walker, struct nmt_witness *last,
                             const struct nmt_step *end)
{
    uint32_t count = last->frame;
    struct nmt_trail_frame *frame = &walker->trail.frames[count];
    bool needs_fp = last->fp != 0;
    if (NMT_UNLIKELY(count == 0 && end->slot != 0)) {
        last = add_word(last, nmt_step_source(end), end->address);
        last->gap = end->gap;
    }
    for (const struct nmt_step *step = end; step-- != walker->steps;) {
        uintptr_t fp = 0;
        if (needs_fp || nmt_rule_kind(step->rule) != NMT_STEP_SP) {
            if (NMT_LIKELY(last != walker->witnesses))
                last = add_fp_witnesses(last, step, &needs_fp);
            else
                needs_fp = nmt_rule_kind(step->rule) != NMT_STEP_OUTERMOST;
            fp = needs_fp ? nmt_needed_fp(step->fp) : 0;
        }
        nmt_frame_follow(frame++, step->address, nmt_rule_code(step->rule));
        *++last = (struct nmt_witness){(const uintptr_t *)nmt_step_source(step), step->address, fp,
                                       ++count, step->gap};
    }
    last[1].at = never.at;
    last[1].value = never.value;
    walker->trail.count = count;
}

/* False if the trail would be too long, or too short for the depth. */
NMT_INLINE bool walk_onto(struct nmt_walker *walker, struct nmt_witness *known,
                          struct nmt_caller caller, uint32_t depth)
{
    /* A stack that is deeper than asked is known some way further, so that it can shrink and grow
     * by depth frames before it has to be walked again. */
    uint32_t most_new = depth <= SHALLOW_DEPTH ? depth : NMT_MIN(2 * depth, NMT_TRAIL_FRAMES);
    struct nmt_step first = {(uintptr_t)caller.slot, nmt_caller_address(caller), caller.fp, 0,
                             nmt_gap_of(0)};
    walker->first_slot = first.slot;
    struct nmt_step *end = walk_new_frames(walker, first, most_new, &known);
    uint32_t count = known->frame + (uint32_t)(end - walker->steps);
    if (NMT_UNLIKELY(count < depth ? walker->trail.end == NMT_STACK_CUT
                                   : count > NMT_MIN(3 * depth, NMT_TRAIL_FRAMES)))
        return false;
    extend_trail(walker, known, end);
    return true;
}

static NMT_NOINLINE struct nmt_stack walk_afresh(struct nmt_walker *walker,
                                                 struct nmt_caller caller, uint32_t depth)
{
    walker->witnesses[0].at = (const uintptr_t *)UINTPTR_MAX;
    walker->bounds.has_left_home = false;
    nmt_bounds_move(&walker->bounds, (uintptr_t)caller.slot);
    walk_onto(walker, walker->witnesses, caller, depth);
    walker->trail.is_stale = walker->bounds.has_left_home;
    return nmt_trail_stack(&walker->trail, depth);
}

/* Whether the last walk was in this home too. */
NMT_INLINE bool can_reuse(const struct nmt_walker *walker, const struct nmt_home *home)
{
    const struct nmt_range last = walker->bounds.home.range;
    return !walker->trail.is_stale && home->range.end == last.end && last.end != 0;
}

/* A fiber's home begins at the caller's page, so the witnesses below that must not be read. */
static void drop_witnesses_below(struct nmt_walker *walker, uintptr_t start)
{
    struct nmt_witness *witness = walker->witnesses + 1;
    while ((uintptr_t)witness->at >= start && witness->at != never.at)
        witness++;
    witness->at = never.at;
    witness->value = never.value;
}

/* A walk that leaves a fiber's home is always one afresh, for nmt_walked_home(). */
struct nmt_stack nmt_walk(struct nmt_walker *walker, struct nmt_caller caller,
                          const struct nmt_home *home, uint32_t depth)
{
    NMT_SUSPEND_TAG_CHECKS();
    bool reuses = can_reuse(walker, home) && depth > SHALLOW_DEPTH;
    if (NMT_UNLIKELY(walker->first_slot < home->range.start) && reuses)
        drop_witnesses_below(walker, home->range.start);
    walker->bounds.home = *home;
    if (NMT_UNLIKELY(!reuses ||
                     !walk_onto(walker, innermost_valid(walker->witnesses), caller, depth) ||
                     (walker->bounds.has_left_home && home->is_fiber)))
        return walk_afresh(walker, caller, depth);
    walker->trail.is_stale = walker->bounds.has_left_home;
    return nmt_trail_stack(&walker->trail, depth);
}

struct nmt_home nmt_walked_home(const struct nmt_walker *walker, uintptr_t limit)
{
    const struct nmt_step *step = walker->steps, *end = step + walker->trail.count;
    while (step < end && step[1].slot > step->slot && step[1].slot < limit &&
           step[1].slot % sizeof(uintptr_t) == 0 && nmt_rule_kind(step->rule) != NMT_STEP_SIGNAL)
        step++;
    return (struct nmt_home){{walker->steps[0].slot, step->slot + sizeof(uintptr_t)},
                             .is_fiber = true,
                             .is_whole = step + 1 >= end && walker->trail.end != NMT_STACK_CUT};
}

void nmt_walker_reset(struct nmt_walker *walker)
{
    walker->bounds = (struct nmt_bounds){0};
    walker->trail.is_stale = true;
}
