/* An account is one shard's part of one category.
 *
 * Its tally counts the category's own blocks; readers add the descendants'. For the peak it also
 * follows the live bytes with those of the descendants. It settles them, which is to say adds them
 * to the category's shared figure, only when they have moved by a batch, and keeps their highest
 * point in between. So one thread's peak is exact, and each further thread can put it off by at
 * most a batch. */
#ifndef NMT_THREAD_ACCOUNT_H
#define NMT_THREAD_ACCOUNT_H

#include "thread/shard.h"

struct nmt_account {
    struct nmt_streak_target target;
    struct nmt_account *parent; /* the root's is a sentinel */
    /* As in a streak, but of the batch, and as of the end of the last streak. */
    int64_t room_bytes, span_bytes, first_room_bytes;
    int64_t fall_bytes; /* from the batch's highest point, where a free has followed that */
    uint64_t epoch;     /* the shard's, if a streak may begin here without the slow path */
    nmt_category category;

    /* These belong to core/budget. */
    struct nmt_account *budgeted; /* the nearest that has a budget, from here up; or NULL */
    _Atomic uint64_t credit;
    _Atomic int64_t enrolled_bytes;

    struct nmt_account *older; /* in its shard */
    /* These belong to category_sum.c. */
    struct nmt_account *next_listed;
    atomic_bool is_in_use, is_listed;
    nmt_thread_totals folded;
};

/* No rise fits below it, which ends a walk upwards without a test of its own. */
extern NMT_HIDDEN struct nmt_account nmt_above_root;

#define NMT_EACH_ACCOUNT(account, shard)                                                           \
    for (struct nmt_account *account = atomic_load(&(shard)->newest_account); (account) != NULL;   \
         (account) = (account)->older)

/* Makes a new shard's root account. */
bool nmt_accounts_start(struct nmt_shard *shard);

/* Makes the category's account ready for streaks in this epoch. If the category is unknown, or
 * there is no room, returns that of an ancestor. */
struct nmt_account *nmt_account_open(struct nmt_shard *shard, nmt_category category);

/* NULL unless it is ready. category may be any value. */
NMT_INLINE struct nmt_account *nmt_account_if_open(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account = NMT_LIKELY(category < NMT_MAX_CATEGORIES)
                                      ? nmt_load_plain(&shard->accounts[category])
                                      : NULL;
    return NMT_LIKELY(account != NULL && account->epoch == shard->epoch) ? account : NULL;
}

/* Adds the batch to the category's settled bytes, and begins the next. */
void nmt_account_settle(struct nmt_account *account);

/* These are in streak.c. */

/* In an account that is ready, while none is going. */
void nmt_streak_begin(struct nmt_shard *shard, struct nmt_account *account);
void nmt_streak_end(struct nmt_shard *shard);
/* The first and last steps of that, which bear repeating. */
void nmt_streak_note_peak(const struct nmt_streak *streak);
void nmt_streak_clear(struct nmt_streak *streak);
/* Lets it go on as if it had begun at the present live bytes. */
void nmt_streak_rebase(struct nmt_streak *streak);

/* Ends the streak and begins one in the category. False, with no effect, unless that is ready. */
bool nmt_streak_move(struct nmt_shard *shard, nmt_category category);

/* Counts a block of any size in or out of an account that is ready, and leaves a streak going
 * there.
 */
void nmt_account_count(struct nmt_shard *shard, struct nmt_account *account, uint64_t bytes,
                       bool is_free);

/* Settles all accounts of a shard that goes idle. */
void nmt_accounts_release(struct nmt_shard *shard);

/* What the shard has counted in a category and its descendants. For any thread. */
struct nmt_sum nmt_shard_sum(struct nmt_shard *shard, nmt_category category);

/* While no thread counts: takes all settled bytes afresh from the tallies, which a fork or a reset
 * may have left ahead of them. Unless the peaks are kept, they become what is live, at a new mark.
 */
void nmt_accounts_rebuild(bool keeps_peaks);

#endif
