/* Threads that allocate into shared slots, and so free each other's blocks. They keep count of
 * their own, for nmt's to be compared with. */
#ifndef NMT_TESTS_CROWD_H
#define NMT_TESTS_CROWD_H

#include "core/support.h"

#include <sched.h>

enum { CROWD_THREADS = 64, CROWD_SLOTS = 256, CROWD_MOST_BLOCK_BYTES = 4096 };

struct crowd_block {
    uint32_t bytes, maker;
};

struct crowd {
    nmt_category category;
    struct crowd_block *_Atomic slots[CROWD_SLOTS];
    /* Counts a block only while it surely lives, so it is never above the truth. */
    _Atomic int64_t live_bytes, peak_bytes;
    _Atomic uint64_t total_bytes, total_blocks, refusals, foreign_frees;
};

static inline void crowd_count(struct crowd *crowd, int64_t bytes)
{
    int64_t live = atomic_fetch_add(&crowd->live_bytes, bytes) + bytes;
    nmt_raise(&crowd->peak_bytes, live);
}

static inline void crowd_free(struct crowd *crowd, struct crowd_block *block, unsigned index)
{
    if (block == NULL)
        return;
    crowd->foreign_frees += block->maker != index;
    crowd_count(crowd, -(int64_t)block->bytes);
    nmt_free(block);
}

/* Allocates or resizes one block. */
static inline void crowd_step(struct crowd *crowd, unsigned index, uint64_t *seed)
{
    struct crowd_block *_Atomic *slot = &crowd->slots[random_below(seed, CROWD_SLOTS)];
    struct crowd_block *old = random_below(seed, 4) == 0 ? atomic_exchange(slot, NULL) : NULL;
    uint32_t bytes = sizeof *old + random_below(seed, CROWD_MOST_BLOCK_BYTES - sizeof *old);
    if (old != NULL)
        crowd_count(crowd, -(int64_t)old->bytes);
    struct crowd_block *block =
        old != NULL ? nmt_realloc(crowd->category, old, bytes) : nmt_malloc(crowd->category, bytes);
    if (block != NULL) {
        *block = (struct crowd_block){bytes, index};
        crowd_count(crowd, bytes);
        crowd->total_bytes += bytes;
        crowd->total_blocks++;
    } else {
        nmt_free(old);
        crowd->refusals++;
    }
    crowd_free(crowd, atomic_exchange(slot, block), index);
    if (random_below(seed, 200) == 0)
        sched_yield();
}

static inline void crowd_free_all(struct crowd *crowd)
{
    assert_true(crowd->foreign_frees > 1000);
    for (size_t i = 0; i < CROWD_SLOTS; i++)
        crowd_free(crowd, atomic_exchange(&crowd->slots[i], NULL), 0);
    assert_int_equal(stats_of(crowd->category).live_bytes, 0);
    assert_int_equal(stats_of(crowd->category).live_blocks, 0);
}

static inline void crowd_check_and_free_all(struct crowd *crowd)
{
    nmt_stats stats = stats_of(crowd->category);
    assert_int_equal(stats.live_bytes, crowd->live_bytes);
    assert_int_equal(stats.total_bytes, crowd->total_bytes);
    assert_int_equal(stats.total_blocks, crowd->total_blocks);
    crowd_free_all(crowd);
}

#endif
