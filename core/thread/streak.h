/* A streak is a shard's operations in one category, for as long as they stay within a few kilobytes
 * of where they began. It counts in that category's account alone, and keeps its own highest point.
 * Only its end tells the ancestors, so the depth of a category costs the fast path nothing. */
#ifndef NMT_THREAD_STREAK_H
#define NMT_THREAD_STREAK_H

#include "thread/tally.h"

/* Where a streak counts. Each account has this ready, to be copied. */
struct nmt_streak_target {
    struct nmt_account *account;
    struct nmt_account_record *record;
    /* These two match no category and no block under a budget, or with no streak, which leaves the
     * fast path one test for all three. */
    uint64_t category;
    uint32_t ticket_bits; /* the category's ticket times 256, as a block table holds it */
    bool is_going;
};

struct nmt_streak {
    struct nmt_streak_target in; /* its account and record stay when it ends */
    int64_t room_bytes;          /* by which live bytes may still rise: from 0 to span_bytes */
    int64_t span_bytes;
    uint64_t other_allocated_bytes; /* in the shard's other accounts */
};

static inline void nmt_streak_bypass_fast_path(struct nmt_streak_target *target)
{
    target->category = UINT64_MAX;
    target->ticket_bits = NMT_UNTRACKED_TICKET << 8;
}

NMT_INLINE bool nmt_streak_can_allocate(const struct nmt_streak *streak, uint64_t bytes)
{
    return NMT_LIKELY(bytes <= (uint64_t)streak->room_bytes);
}

NMT_INLINE bool nmt_streak_can_free(const struct nmt_streak *streak, uint64_t bytes)
{
    return NMT_LIKELY(streak->room_bytes + (int64_t)bytes <= streak->span_bytes);
}

NMT_INLINE void nmt_streak_allocate(struct nmt_streak *streak, uint64_t bytes, ptrdiff_t mirror)
{
    NMT_ASSERT(streak->in.is_going && nmt_streak_can_allocate(streak, bytes));
    streak->room_bytes -= (int64_t)bytes;
    nmt_tally_allocate(&streak->in.record->tally, bytes, mirror);
}

/* Live bytes peak only right before a free, so that is where the highest point is kept. */
NMT_INLINE void nmt_streak_free(struct nmt_streak *streak, uint64_t bytes, ptrdiff_t mirror)
{
    NMT_ASSERT(streak->in.is_going && nmt_streak_can_free(streak, bytes));
    struct nmt_account_record *record = streak->in.record;
    if (NMT_UNLIKELY((int32_t)streak->room_bytes < nmt_load_plain(&record->least_room_bytes)))
        nmt_store_own(&record->least_room_bytes, (int32_t)streak->room_bytes, mirror);
    streak->room_bytes += (int64_t)bytes;
    nmt_tally_free(&record->tally, bytes, mirror);
}

#endif
