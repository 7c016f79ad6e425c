/* A streak is a shard's operations in one category, for as long as they stay within a few kilobytes
 * of where they began. It counts in that category's account alone, and keeps its own highest point.
 * Only its end tells the ancestors, so the depth of a category costs the fast path nothing. */
#ifndef NMT_THREAD_STREAK_H
#define NMT_THREAD_STREAK_H

#include "thread/tally.h"
#include "thread/tickets.h"

/* A block below this is small. */
#define NMT_SMALL_BYTES 254

/* Where a streak counts. Each account has this ready, to be copied. */
struct nmt_streak_target {
    struct nmt_account *account;
    struct nmt_account_record *record;
    nmt_category category; /* NMT_NO_CATEGORY if there is no streak */
    uint32_t ticket_bits;  /* the category's ticket, as a block table holds it */
    /* The category again, and the size from which a block is not small. Under a budget, or with no
     * streak, they hold values that nothing passes, so the fast paths need not ask about either. */
    uint64_t fast_category, fast_bytes;
    _Atomic uint64_t *credit; /* that of the nearest budget; or NULL */
};

struct nmt_streak {
    struct nmt_streak_target in;    /* its account and record stay when it ends */
    int64_t room_bytes;             /* by which live bytes may still rise: from 0 to span_bytes */
    int64_t span_bytes;             /* with no streak both are below zero, so that nothing fits */
    uint64_t other_allocated_bytes; /* in the shard's other accounts */
};

static inline void nmt_streak_bypass_fast_path(struct nmt_streak_target *target)
{
    target->fast_category = UINT64_MAX;
    target->fast_bytes = 0;
}

NMT_INLINE bool nmt_streak_is_going(const struct nmt_streak *streak)
{
    return streak->in.category != NMT_NO_CATEGORY;
}

/* bytes is below 2^63 in all of these. Room is taken first, and then given back or counted. */
NMT_INLINE void nmt_streak_give_room(struct nmt_streak *streak, uint64_t bytes)
{
    nmt_signal_fence(); /* keeps the compiler from holding the old value in a register */
    streak->room_bytes += (int64_t)bytes;
}

NMT_INLINE bool nmt_streak_take_room(struct nmt_streak *streak, uint64_t bytes)
{
    if (NMT_LIKELY((streak->room_bytes -= (int64_t)bytes) >= 0))
        return true;
    nmt_streak_give_room(streak, bytes);
    return false;
}

NMT_INLINE void nmt_streak_allocate(struct nmt_streak *streak, uint64_t bytes)
{
    NMT_ASSERT(nmt_streak_is_going(streak) && streak->room_bytes >= 0);
    nmt_tally_add(&streak->in.record->tally, bytes, false, nmt_load(&nmt_mirror_distance));
}

/* False, with nothing changed, if it does not fit. Live bytes peak only right before a free, so
 * that is where the highest point is kept. */
NMT_INLINE bool nmt_streak_free(struct nmt_streak *streak, uint64_t bytes)
{
    const int64_t before = streak->room_bytes, after = before + (int64_t)bytes;
    if (NMT_UNLIKELY(after > streak->span_bytes))
        return false;
    NMT_ASSERT(nmt_streak_is_going(streak));
    streak->room_bytes = after;
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    struct nmt_account_record *record = streak->in.record;
    if (NMT_UNLIKELY((int32_t)before < nmt_load_plain(&record->least_room_bytes)))
        nmt_mirror_store_relaxed(&record->least_room_bytes, (int32_t)before, mirror);
    nmt_tally_add(&record->tally, bytes, true, mirror);
    return true;
}

#endif
