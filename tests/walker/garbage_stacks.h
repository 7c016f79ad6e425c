/* Drives the walker over a made-up stack, as a string of bytes directs. */
#ifndef NMT_TESTS_GARBAGE_STACKS_H
#define NMT_TESTS_GARBAGE_STACKS_H

#include <stddef.h>
#include <stdint.h>

struct garbage_results {
    size_t walks, long_walks;
    size_t fits;          /* of the pattern of one walk to the next stack */
    size_t disagreements; /* of a walker that remembers, or a pattern, with one that does not */
};

void walk_garbage(const uint8_t *script, size_t bytes, struct garbage_results *results);

#endif
