/* A lock-free stack of numbered records that are never freed. The word holds the top number and a
 * count of changes, so a pop cannot mistake a record that left and came back. 0 is no record. */
#ifndef NMT_BASE_FREE_LIST_H
#define NMT_BASE_FREE_LIST_H

#include "base/compiler.h"

#include <stdint.h>

typedef _Atomic uint64_t nmt_free_list;
/* Where a record keeps the number of the one below it. */
typedef _Atomic uint32_t *nmt_free_list_link(uint32_t number);

static inline uint64_t nmt_free_list_with_top(uint64_t before, uint32_t number)
{
    return ((before >> 32) + 1) << 32 | number;
}

static inline void nmt_free_list_push(nmt_free_list *list, uint32_t number,
                                      nmt_free_list_link *link)
{
    uint64_t before = nmt_load(list);
    do
        nmt_store(link(number), (uint32_t)before);
    /* Release, pairs with the acquires in nmt_free_list_pop(): the record passes on whole. */
    while (!atomic_compare_exchange_weak_explicit(list, &before,
                                                  nmt_free_list_with_top(before, number),
                                                  memory_order_release, memory_order_relaxed));
}

static inline uint32_t nmt_free_list_pop(nmt_free_list *list, nmt_free_list_link *link)
{
    uint64_t before = atomic_load_explicit(list, memory_order_acquire);
    while ((uint32_t)before != 0 &&
           !atomic_compare_exchange_weak_explicit(
               list, &before, nmt_free_list_with_top(before, nmt_load(link((uint32_t)before))),
               memory_order_acquire, memory_order_acquire)) {
    }
    return (uint32_t)before;
}

#endif
