/* The beginning and the end of a streak, and what it tells the accounts. */
#include "thread/account.h"

void nmt_streak_clear(struct nmt_streak *streak)
{
    streak->in.category = NMT_NO_CATEGORY;
    streak->in.credit = NULL;
    streak->room_bytes = -1;
    streak->span_bytes = -2;
    nmt_streak_bypass_fast_path(&streak->in);
}

void nmt_streak_rebase(struct nmt_streak *streak)
{
    if (nmt_streak_is_going(streak))
        streak->span_bytes = streak->room_bytes + NMT_STREAK_BYTES;
}

/* Records, in an account and its ancestors, that the live bytes have peaked at bytes above the
 * value that each last knew. */
NMT_INLINE void note_rise(struct nmt_account *account, int64_t bytes)
{
    for (;; account = account->parent) {
        while (NMT_LIKELY(bytes <= account->fall_bytes))
            account = account->parent;
        if (NMT_LIKELY(account->parent == NULL))
            return;
        account->fall_bytes = bytes;
        nmt_mirror_store(&account->target.record->rise_bytes,
                         account->first_room_bytes - account->room_bytes + bytes);
    }
}

NMT_INLINE void note_change(struct nmt_account *account, int64_t bytes)
{
    do {
        account->fall_bytes -= bytes;
        if (NMT_UNLIKELY((uint64_t)(account->room_bytes -= bytes) > (uint64_t)account->span_bytes))
            nmt_account_settle(account);
    } while ((account = account->parent) != &nmt_above_root);
}

NMT_INLINE int64_t first_room_of(const struct nmt_streak *streak)
{
    return streak->span_bytes - NMT_STREAK_BYTES;
}

/* Without a free the streak is at its highest point, which readers see as the live bytes. */
NMT_INLINE void note_highest_point(const struct nmt_streak *streak)
{
    struct nmt_account_record *record = streak->in.record;
    int64_t least = nmt_load_plain(&record->least_room_bytes);
    if (least != NMT_NO_FREE_YET) {
        note_rise(streak->in.account, first_room_of(streak) - least);
        nmt_mirror_store_relaxed(&record->least_room_bytes, NMT_NO_FREE_YET,
                                 nmt_load(&nmt_mirror_distance));
    }
}

NMT_INLINE void begin_streak(struct nmt_shard *shard, const struct nmt_account *account,
                             const struct nmt_account_record *last, int64_t room_bytes)
{
    struct nmt_streak *streak = &shard->streak;
    struct nmt_account_record *record = account->target.record;
    uint64_t allocated = nmt_load_plain(&record->tally.allocated_bytes);
    uint64_t top = allocated - nmt_load_plain(&record->tally.freed_bytes) + (uint64_t)room_bytes;
    streak->other_allocated_bytes += nmt_load_plain(&last->tally.allocated_bytes) - allocated;
    streak->in = account->target;
    nmt_mirror_store_relaxed(&record->streak_top_bytes, (uint32_t)top,
                             nmt_load(&nmt_mirror_distance));
}

/* The root's room ends at the next mark, which no streak may pass. */
NMT_INLINE void begin_afresh(struct nmt_shard *shard, struct nmt_account *account)
{
    struct nmt_streak *streak = &shard->streak;
    streak->room_bytes = NMT_MIN(nmt_load(&shard->accounts[NMT_ALL])->room_bytes, NMT_STREAK_BYTES);
    streak->span_bytes = streak->room_bytes + NMT_STREAK_BYTES;
    begin_streak(shard, account, streak->in.record, streak->room_bytes);
}

NMT_INLINE void note_end(const struct nmt_streak *streak)
{
    note_highest_point(streak);
    note_change(streak->in.account, first_room_of(streak) - streak->room_bytes);
}

static NMT_NOINLINE bool move_after_change(struct nmt_shard *shard, struct nmt_account *account)
{
    note_end(&shard->streak);
    begin_afresh(shard, account);
    return true;
}

bool nmt_streak_move(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account = nmt_account_if_open(shard, category);
    if (NMT_UNLIKELY(account == NULL))
        return false;
    struct nmt_streak *streak = &shard->streak;
    NMT_ASSERT(nmt_streak_is_going(streak));
    if (streak->room_bytes != first_room_of(streak))
        return move_after_change(shard, account);
    const struct nmt_streak ended = *streak; /* which no store to a record can change */
    note_highest_point(&ended);
    begin_streak(shard, account, ended.in.record, ended.room_bytes);
    return true;
}

void nmt_streak_begin(struct nmt_shard *shard, struct nmt_account *account)
{
    begin_afresh(shard, account);
}

void nmt_streak_end(struct nmt_shard *shard)
{
    struct nmt_streak *streak = &shard->streak;
    if (!nmt_streak_is_going(streak))
        return;
    note_end(streak);
    nmt_streak_clear(streak);
}

void nmt_account_count(struct nmt_shard *shard, struct nmt_account *account, uint64_t bytes,
                       bool is_free)
{
    NMT_ASSERT(account->epoch == shard->epoch && bytes <= NMT_MAX_BLOCK_BYTES);
    struct nmt_streak *streak = &shard->streak;
    if (streak->in.category != account->category) {
        nmt_streak_end(shard);
        nmt_streak_begin(shard, account);
    }
    if (is_free && nmt_streak_free(streak, bytes))
        return;
    if (!is_free && nmt_streak_take_room(streak, bytes))
        return nmt_streak_allocate(streak, bytes);

    /* The block does not fit, so it is this streak's last. */
    const int64_t change = first_room_of(streak) - streak->room_bytes;
    note_highest_point(streak);
    if (is_free)
        note_rise(account, change);
    nmt_tally_add(&account->target.record->tally, bytes, is_free, nmt_load(&nmt_mirror_distance));
    note_change(account, change + (is_free ? -(int64_t)bytes : (int64_t)bytes));
    begin_afresh(shard, account);
}

void nmt_streak_note_peak(const struct nmt_streak *streak)
{
    note_highest_point(streak);
}
