/* The compiler's unwinder does not say which words it read, so here no stack has a pattern. See
 * arch/common/pattern.h for what these mean. */
#ifndef NMT_ARCH_GENERIC_PATTERN_H
#define NMT_ARCH_GENERIC_PATTERN_H

#include "arch/generic/walker.h"

struct nmt_pattern;

#define nmt_caller_word(caller, place)                 ((void)(caller), (uintptr_t)(place))
#define nmt_pattern_fits(pattern, caller, height)      ((void)(pattern), false)
#define nmt_pattern_of_walk(walker, depth, bytes)      ((void)(depth), (struct nmt_pattern *)NULL)
#define nmt_pattern_departure(pattern, caller, height) ((void)(pattern), (void)(height), 0)

#endif
