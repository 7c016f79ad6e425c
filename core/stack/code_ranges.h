/* Sets of ranges of generated code, by address. Lookups are wait-free, changes lock-free. */
#ifndef NMT_STACK_CODE_RANGES_H
#define NMT_STACK_CODE_RANGES_H

#include "ledger/hash_map.h"

#include <stdbool.h>
#include <stdint.h>

/* What a range is, wherever it lies. Never changes, and is named by its offset in the private
 * table. */
struct nmt_routine {
    uint32_t bytes;
    uint32_t value; /* for whoever keeps the set */
};

/* 0 if there is no room. */
uint32_t nmt_routine_for(uint32_t value, uint32_t bytes);
const struct nmt_routine *nmt_routine_at(uint32_t routine);

/* Zeroed memory is an empty set. */
struct nmt_ranges {
    struct nmt_hash_map granules; /* to the first entry */
    _Atomic unsigned used_tiers;
};

/* Removes the ranges that it overlaps. False if there is no room. */
bool nmt_ranges_add(struct nmt_ranges *set, uintptr_t start, uint32_t routine);

/* Returns the routine of the range that starts there, or 0. */
uint32_t nmt_ranges_find_start(struct nmt_ranges *set, uintptr_t start);
void nmt_ranges_remove(struct nmt_ranges *set, uintptr_t start);

/* The routine of the range that holds address, and its start; or NULL. */
const struct nmt_routine *nmt_ranges_find(struct nmt_ranges *set, uintptr_t address,
                                          uintptr_t *start);

#endif
