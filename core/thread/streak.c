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
    int32_t least = nmt_load_plain(&record->least_room_bytes);
    if (least != NMT_NO_FREE_YET) {
        note_rise(streak->in.account, first_room_of(streak) - least);
        nmt_mirror_store_relaxed(&record->least_room_bytes, NMT_NO_FREE_YET,
                                 nmt_load(&nmt_mirror_distance));
    }
}

/* With the room that the streak has. */
NMT_INLINE void begin_streak(struct nmt_shard *shard, const struct nmt_account *account)
{
    struct nmt_streak *streak = &shard->streak;
    struct nmt_account_record *record = account->target.record;
    uint64_t allocated = nmt_load_plain(&record->tally.allocated_bytes);
    uint64_t top =
        allocated - nmt_load_plain(&record->tally.freed_bytes) + (uint64_t)streak->room_bytes;
    streak->other_allocated_bytes +=
        nmt_load_plain(&streak->in.record->tally.allocated_bytes) - allocated;
    streak->in = account->target;
    nmt_mirror_store_relaxed(&record->streak_top_bytes, (uint32_t)top,
                             nmt_load(&nmt_mirror_distance));
}

static NMT_NOINLINE bool begin_after_change(struct nmt_shard *shard, struct nmt_account *account,
                                            struct nmt_account *changed, int64_t bytes)
{
    note_change(changed, bytes);
    nmt_streak_begin(shard, account);
    return true;
}

bool nmt_streak_move(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account = nmt_account_if_open(shard, category);
    if (NMT_UNLIKELY(account == NULL))
        return false;
    struct nmt_streak *streak = &shard->streak;
    NMT_ASSERT(nmt_streak_is_going(streak));
    int64_t change = first_room_of(streak) - streak->room_bytes;
    note_highest_point(streak);
    if (change != 0)
        return begin_after_change(shard, account, streak->in.account, change);
    begin_streak(shard, account);
    return true;
}

/* The root's room ends at the next mark, which no streak may pass. */
void nmt_streak_begin(struct nmt_shard *shard, struct nmt_account *account)
{
    struct nmt_streak *streak = &shard->streak;
    streak->room_bytes = NMT_MIN(nmt_load(&shard->accounts[NMT_ALL])->room_bytes, NMT_STREAK_BYTES);
    streak->span_bytes = streak->room_bytes + NMT_STREAK_BYTES;
    begin_streak(shard, account);
}

void nmt_streak_end(struct nmt_shard *shard)
{
    struct nmt_streak *streak = &shard->streak;
    if (!nmt_streak_is_going(streak))
        return;
    note_highest_point(streak);
    note_change(streak->in.account, first_room_of(streak) - streak->room_bytes);
    nmt_streak_clear(streak);
}

void nmt_account_count(struct nmt_shard *shard, struct nmt_account *account, uint64_t bytes,
                       bool is_free)
{
    NMT_ASSERT(account->epoch == shard->epoch && bytes <= NMT_MAX_BLOCK_BYTES);
    struct nmt_streak *streak = &shard->streak;
    if (streak->in.category == account->category) {
        if (is_free && nmt_streak_free(streak, bytes))
            return;
        if (!is_free && nmt_streak_take_room(streak, bytes))
            return nmt_streak_allocate(streak, bytes);
    }
    nmt_streak_end(shard);
    if (is_free)
        note_rise(account, 0);
    else if (account != streak->in.account)
        streak->other_allocated_bytes += bytes;
    nmt_tally_add(&account->target.record->tally, bytes, is_free, nmt_load(&nmt_mirror_distance));
    begin_after_change(shard, account, account, is_free ? -(int64_t)bytes : (int64_t)bytes);
}

void nmt_streak_note_peak(const struct nmt_streak *streak)
{
    note_highest_point(streak);
}
