#include "arch/common/pattern.h"

_Static_assert(sizeof(struct nmt_pattern) + (3 * NMT_MAX_DEPTH / NMT_PATTERN_GROUP_WORDS + 2) *
                                                sizeof(struct nmt_pattern_group) <=
                   sizeof(((struct nmt_walker *)0)->steps),
               "a pattern is made where the steps were");

enum { SAVED_REGISTERS = 6, NOWHERE = 1 << 20 /* above every place */ };

/* Adds the return addresses, or else the pointers, from innermost to outermost. Returns their size.
 * The word that ended a walk lies where a return address would. */
static uint16_t add_groups(struct nmt_pattern_group *groups, const struct nmt_witness *innermost,
                           const struct nmt_witness *outermost, uint32_t depth, bool are_addresses)
{
    const uintptr_t base = are_addresses ? 0 : (uintptr_t)innermost->at;
    size_t count = 0;
    for (const struct nmt_witness *witness = innermost; witness >= outermost; witness--) {
        bool is_address = witness->frame != 0 || witness == outermost;
        if (is_address != are_addresses || (witness == innermost && depth > 1))
            continue;
        struct nmt_pattern_group *group = &groups[count / NMT_PATTERN_GROUP_WORDS];
        for (size_t i = count++ % NMT_PATTERN_GROUP_WORDS; i < NMT_PATTERN_GROUP_WORDS; i++) {
            group->places[i] = (uint16_t)(witness->at - innermost->at);
            group->values[i] = witness->value - base;
        }
    }
    return (uint16_t)(NMT_ROUND_UP(count, NMT_PATTERN_GROUP_WORDS) / NMT_PATTERN_GROUP_WORDS *
                      sizeof *groups);
}

const struct nmt_pattern *nmt_pattern_of_walk(struct nmt_walker *walker, uint32_t depth,
                                              size_t *bytes)
{
    const uint32_t count = walker->trail.count;
    /* A pattern needs a return address that lies on the stack. */
    if (walker->trail.is_stale || depth < (NMT_HAS_LINK_REGISTER ? 2 : 1))
        return NULL;
    const struct nmt_witness *outermost = walker->witnesses, *innermost;
    while (outermost->frame != count - depth + 1)
        outermost++;
    for (innermost = outermost; innermost->frame != count;)
        innermost++;
    if (depth == count)
        outermost = walker->witnesses + 1; /* with the word that ended the walk */

    /* This also turns away the witness that never holds, which does not lie on the stack. */
    uintptr_t reach = 0;
    for (const struct nmt_witness *witness = outermost; witness != innermost; witness++) {
        uintptr_t distance = (uintptr_t)witness->at - (uintptr_t)innermost->at;
        if (distance % sizeof(uintptr_t) != 0 || distance / sizeof(uintptr_t) > UINT16_MAX)
            return NULL;
        reach = NMT_MAX(reach, distance);
    }

    struct nmt_pattern *pattern = (struct nmt_pattern *)walker->steps;
    pattern->reach_bytes = (uint32_t)(reach + sizeof(uintptr_t));
    pattern->first_address = innermost->value;
    pattern->address_bytes = add_groups(pattern->groups, innermost, outermost, depth, true);
    pattern->pointer_bytes =
        add_groups(&pattern->groups[pattern->address_bytes / sizeof *pattern->groups], innermost,
                   outermost, depth, false);
    pattern->fp = innermost->fp != 0 ? nmt_needed_fp(innermost->fp / 2 - (uintptr_t)innermost->at)
                                     : pattern->pointer_bytes;
    *bytes = sizeof *pattern + pattern->address_bytes + pattern->pointer_bytes;
    return pattern;
}

/* The innermost place where the stack departs from the groups between two offsets. */
static uint32_t departure_among(const struct nmt_pattern *pattern, size_t start, size_t end,
                                struct nmt_caller caller, uintptr_t base)
{
    for (size_t bytes = start; bytes < end; bytes += sizeof *pattern->groups) {
        const struct nmt_pattern_group *group = nmt_pattern_group_at(pattern, bytes);
        for (size_t i = 0; i < NMT_PATTERN_GROUP_WORDS; i++)
            if (nmt_caller_word(caller, group->places[i]) - base != group->values[i])
                return group->places[i];
    }
    return NOWHERE;
}

uint32_t nmt_pattern_departure(const struct nmt_pattern *pattern, struct nmt_caller caller,
                               uintptr_t height)
{
    if (pattern->reach_bytes > height)
        return 0;
    const size_t middle = pattern->address_bytes, end = middle + pattern->pointer_bytes;
    uint32_t address = departure_among(pattern, 0, middle, caller, 0);
    uint32_t pointer = departure_among(pattern, middle, end, caller, (uintptr_t)caller.slot);
    /* Of one frame's words the address is the better: it is the same on every thread's stack. */
    return (address <= pointer + SAVED_REGISTERS ? address : pointer) % NOWHERE;
}
