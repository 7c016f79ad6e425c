/* Arrays with an item for each block, and arrays of ranges. */
#ifndef NMT_CLI_LEAKS_ARRAYS_H
#define NMT_CLI_LEAKS_ARRAYS_H

#include "base/compiler.h"

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

/* As nmt_array_reserve(), but zeroed and in huge pages, which spare a scan most of its page faults
 * and TLB misses. */
#define leak_large_reserve(array, wanted)                                                          \
    (NMT_LIKELY((wanted) <= (array)->capacity) ||                                                  \
     leak_large_grow(&(array)->at, &(array)->capacity, wanted, sizeof *(array)->at))
#define leak_large_free(array)                                                                     \
    leak_large_unmap((array)->at, (array)->capacity * sizeof *(array)->at)

bool leak_large_grow(void *at, size_t *capacity, size_t wanted, size_t item_bytes);
void leak_large_unmap(void *start, size_t bytes);

/* A thread that has the kernel supply the pages of two arrays, which takes longer than to fill
 * them. They may be written meanwhile, but not moved. */
struct leak_populator {
    void *arrays[2];
    size_t bytes_each;
    pthread_t thread;
    bool is_running;
};

void leak_populator_start(struct leak_populator *populator, void *one, void *other,
                          size_t bytes_each);
void leak_populator_await(struct leak_populator *populator);

/* In an array of disjoint ranges by address, the index of the first that ends above the address. */
#define LEAK_FIRST_ABOVE(array, address)                                                           \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (array).count; low_ < high_;) {                                        \
            const size_t middle_ = (low_ + high_) / 2;                                             \
            if ((array).at[middle_].end <= (address))                                              \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#endif
