/* Arrays, hash indexes and interned text. Zeroed memory is an empty one of each. They report a
 * lack of memory and never abort, since libnmt-report also runs inside other people's programs. */
#ifndef NMT_REPORT_COLLECTIONS_H
#define NMT_REPORT_COLLECTIONS_H

#include "base/hash.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Release it with free(array.at). */
#define NMT_ARRAY(type)                                                                            \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }

bool nmt_array_grow(void *at, size_t *capacity, size_t wanted, size_t item_bytes);

#define nmt_array_reserve(array, wanted)                                                           \
    ((wanted) <= (array)->capacity ||                                                              \
     nmt_array_grow(&(array)->at, &(array)->capacity, wanted, sizeof(__typeof__(*(array)->at))))

/* False if there is no memory. */
#define nmt_array_push(array, ...)                                                                 \
    (nmt_array_reserve(array, (array)->count + 1) &&                                               \
     ((array)->at[(array)->count] = (__VA_ARGS__), ++(array)->count))

#define nmt_array_sort(array, compare)                                                             \
    ((array)->count > 1 ? qsort((array)->at, (array)->count, sizeof *(array)->at, compare)         \
                        : (void)0)

/* For comparison functions. */
#define NMT_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

// NOLINTBEGIN(bugprone-macro-parentheses): item is a declarator
#define NMT_EACH(item, array)                                                                      \
    for (__auto_type item = (array).at; (array).count > 0 && item < (array).at + (array).count;    \
         item++)
// NOLINTEND(bugprone-macro-parentheses)

/* Finds the rows of an array by hash. Release it with free(index.slots). */
struct nmt_row_index {
    struct nmt_row_slot {
        uint32_t hash;
        uint32_t row_plus_one;
    } * slots;
    uint32_t mask, count;
};

#define NMT_NO_ROW UINT32_MAX

/* Folds a word into a hash; start from 0. */
static inline uint64_t nmt_hash_word(uint64_t hash, uint64_t word)
{
    return nmt_mix(hash + word + 1);
}

uint64_t nmt_hash_text(const char *text);

/* The next row that was added with this hash, or NMT_NO_ROW. Start with *probe at 0. */
static inline uint32_t nmt_row_index_next(const struct nmt_row_index *index, uint64_t hash,
                                          uint32_t *probe)
{
    while (index->slots != NULL) {
        struct nmt_row_slot slot = index->slots[((uint32_t)hash + (*probe)++) & index->mask];
        if (slot.row_plus_one == 0 || slot.hash == (uint32_t)hash)
            return slot.row_plus_one - 1;
    }
    return NMT_NO_ROW;
}

// NOLINTBEGIN(bugprone-macro-parentheses): row is a declarator
#define NMT_EACH_MATCH(row, index, hash)                                                           \
    for (uint32_t probe_ = 0, row; (row = nmt_row_index_next(index, hash, &probe_)) != NMT_NO_ROW;)
// NOLINTEND(bugprone-macro-parentheses)

/* For a loop that looks up many rows: call it some rounds ahead. */
static inline void nmt_row_index_prefetch(const struct nmt_row_index *index, uint64_t hash)
{
    if (index->slots != NULL)
        __builtin_prefetch(&index->slots[(uint32_t)hash & index->mask]);
}
#define NMT_PREFETCH_ROUNDS 16

bool nmt_row_index_reserve(struct nmt_row_index *index, size_t count);
bool nmt_row_index_add(struct nmt_row_index *index, uint64_t hash, size_t row);

struct nmt_texts {
    NMT_ARRAY(char *) all;
    struct nmt_row_index index;
};

/* The one stored copy of text, or NULL if there is no memory. */
const char *nmt_texts_intern(struct nmt_texts *texts, const char *text);
void nmt_texts_free(struct nmt_texts *texts);

#endif
