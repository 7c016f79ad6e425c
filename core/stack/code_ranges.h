/* The registered ranges of generated code, by address. Lookups are wait-free, changes lock-free. */
#ifndef NMT_STACK_CODE_RANGES_H
#define NMT_STACK_CODE_RANGES_H

#include <stdbool.h>
#include <stdint.h>

/* What a range is, wherever it lies. Never changes, and is named by its offset in the private
 * table. */
struct nmt_routine {
    uint32_t bytes;
    uint32_t code; /* of every frame in it */
};

/* Removes the ranges that it overlaps. False if there is no room. */
bool nmt_ranges_add(uintptr_t start, uint32_t routine);

/* Returns the routine of the range that starts there, or 0. */
uint32_t nmt_ranges_find_start(uintptr_t start);
void nmt_ranges_remove(uintptr_t start);

/* The frame code of the range that holds address, or 0. */
uint32_t nmt_ranges_code_at(uintptr_t address);

const struct nmt_routine *nmt_routine_at(uint32_t routine);

#endif
