/* A pattern is the witnesses of one walk, relative to its first slot. It fits a stack, on any
 * thread, exactly if walking that stack would give the same frames. */
#ifndef NMT_ARCH_COMMON_PATTERN_H
#define NMT_ARCH_COMMON_PATTERN_H

#include "arch/common/walker.h"

#define NMT_PATTERN_GROUP_WORDS 4

struct nmt_pattern {
    uint32_t reach_bytes;   /* from the first slot to the last word, inclusive */
    uint16_t address_bytes; /* of groups that hold return addresses */
    uint16_t pointer_bytes; /* of groups, after those, that hold distances from the first slot */
    /* nmt_needed_fp() of such a distance. If any will do, it is pointer_bytes. */
    uintptr_t fp;
    uintptr_t first_address; /* which is in no group, unless there is no other */
    /* Innermost first. A group that is not full repeats its last word. */
    struct nmt_pattern_group {
        uint16_t places[NMT_PATTERN_GROUP_WORDS];
        uintptr_t values[NMT_PATTERN_GROUP_WORDS];
    } groups[];
};

/* The word at a place of the caller's stack, which must lie within its height. */
NMT_INLINE uintptr_t nmt_caller_word(struct nmt_caller caller, uint32_t place)
{
    return nmt_stack_word(&caller.slot[place]);
}

NMT_INLINE const struct nmt_pattern_group *nmt_pattern_group_at(const struct nmt_pattern *pattern,
                                                                size_t bytes)
{
    return (const struct nmt_pattern_group *)((const char *)pattern->groups + bytes);
}

NMT_INLINE bool nmt_pattern_group_fits(const struct nmt_pattern_group *group, const uintptr_t *slot,
                                       uintptr_t base)
{
    return nmt_stack_word(&slot[group->places[0]]) - base == group->values[0] &&
           nmt_stack_word(&slot[group->places[1]]) - base == group->values[1] &&
           nmt_stack_word(&slot[group->places[2]]) - base == group->values[2] &&
           nmt_stack_word(&slot[group->places[3]]) - base == group->values[3];
}

NMT_INLINE bool nmt_pattern_fits(const struct nmt_pattern *pattern, struct nmt_caller caller,
                                 uintptr_t height)
{
    const uintptr_t base = (uintptr_t)caller.slot;
    /* The cast saves a load, and can only make a stack of over 4 GiB miss. */
    if (NMT_UNLIKELY(pattern->reach_bytes > (uint32_t)height ||
                     pattern->first_address != nmt_caller_address(caller)))
        return false;
    const struct nmt_pattern_group *group = pattern->groups;
    const struct nmt_pattern_group *end = nmt_pattern_group_at(pattern, pattern->address_bytes);
    do {
        if (NMT_UNLIKELY(!nmt_pattern_group_fits(group, caller.slot, 0)))
            return false;
    } while (++group != end);
    if (pattern->fp == 0)
        return true;
    nmt_signal_fence(); /* so that the test above loads nothing */
    for (end = (const void *)((const char *)end + pattern->pointer_bytes); group != end; group++)
        if (NMT_UNLIKELY(!nmt_pattern_group_fits(group, caller.slot, base)))
            return false;
    return pattern->fp % 2 == 0 || pattern->fp == nmt_needed_fp(caller.fp - base);
}

/* The pattern of the innermost depth frames of the last walk, in the walker's scratch space, and
 * its size. NULL if that walk cannot be described. */
const struct nmt_pattern *nmt_pattern_of_walk(struct nmt_walker *walker, uint32_t depth,
                                              size_t *bytes);

/* The innermost place where the caller's stack departs from the pattern; 0 if there is none. */
uint32_t nmt_pattern_departure(const struct nmt_pattern *pattern, struct nmt_caller caller,
                               uintptr_t height);

#endif
