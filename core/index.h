/* An insert-only map from well-mixed 64-bit keys to non-zero numbers: a hash trie.
 *
 * It grows a node at a time, so there is no resize to coordinate and nothing to reclaim. Lookups
 * are wait-free and write nothing; inserts are lock-free. Zeroed memory is an empty index. */
#ifndef NMT_INDEX_H
#define NMT_INDEX_H

#include <stdint.h>

#define NMT_INDEX_ROOT_BITS 10

struct nmt_index {
    _Atomic uint32_t root[1 << NMT_INDEX_ROOT_BITS];
};

/* Returns the key's value, or 0. */
uint32_t nmt_index_find(struct nmt_index *index, uint64_t key);

/* Returns the key's value: this one, or that of an earlier insert, or 0 if there is no room.
 * Whoever finds a value also sees what was written before it was inserted. */
uint32_t nmt_index_insert(struct nmt_index *index, uint64_t key, uint32_t value);

#endif
