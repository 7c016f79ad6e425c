/* An insert-only map from well-mixed 64-bit keys to numbers: a hash table that grows a little with
 * each insert. Lookups write nothing and mostly touch one cache line. Both operations are
 * lock-free. Zeroed memory is an empty map. */
#ifndef NMT_LEDGER_HASH_MAP_H
#define NMT_LEDGER_HASH_MAP_H

#include <stdint.h>

/* The most memory for each key: just after the map has doubled. */
#define NMT_HASH_MAP_ENTRY_BYTES 32

struct nmt_hash_map {
    struct nmt_hash_table *_Atomic oldest; /* that is still in use */
};

#define NMT_EMPTY_HASH_MAP ((struct nmt_hash_map){(struct nmt_hash_table *)0})

/* Returns the key's value, or 0. */
uint32_t nmt_hash_map_find(struct nmt_hash_map *map, uint64_t key);

/* value is neither 0 nor UINT32_MAX. Returns the key's value: this one, or that of an earlier
 * insert, or 0 if there is no room. Whoever finds a value also sees what was written before it was
 * inserted. */
uint32_t nmt_hash_map_insert(struct nmt_hash_map *map, uint64_t key, uint32_t value);

#endif
