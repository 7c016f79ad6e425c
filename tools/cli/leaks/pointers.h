/* Finds what may be pointers to blocks in a stream of memory.
 *
 * An aligned word counts if it lies among the blocks' addresses, also with a tag in its top bits or
 * in the mangled form of a jmp_buf. One that is not aligned, as in a packed struct, must be the
 * very start of a block. */
#ifndef NMT_CLI_LEAKS_POINTERS_H
#define NMT_CLI_LEAKS_POINTERS_H

#include "leaks/index.h"

enum { LEAK_WORDS_AT_ONCE = 512 };

struct leak_pointer {
    uint64_t place, target; /* a candidate for leak_index_find() */
};

/* Zero it, or at least its first two members. */
struct leak_pointers {
    uint64_t last_word, end; /* of the words before, into which a pointer may reach */
    size_t count;
    struct leak_pointer at[3 * LEAK_WORDS_AT_ONCE + 8]; /* by place: plain, mangled, unaligned */
};

/* Replaces those found before. count is from 1 to LEAK_WORDS_AT_ONCE. */
void leak_pointers_find(struct leak_pointers *found, const struct leak_index *index,
                        uint64_t address, const uint64_t *words, size_t count);

#endif
