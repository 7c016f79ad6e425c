/* A shard's totals by category, and the peaks that they feed.
 *
 * An account is settled, which is to say added to its category's shared level, only when it has
 * moved by a batch. In between it keeps its own highest rise. So one thread's peak is exact, and
 * each further thread can put it off by at most a batch. */
#ifndef NMT_ACCOUNT_H
#define NMT_ACCOUNT_H

#include "shard.h"
#include "tally.h"

/* Returns the account's record number, or NMT_TABLE_FULL. */
uint32_t nmt_account_open_root(struct nmt_shard *shard);
struct nmt_account *nmt_account_open(struct nmt_shard *shard, nmt_category category);
void nmt_account_settle(struct nmt_account *account);

void nmt_accounts_settle(struct nmt_shard *shard);
/* Brings the shard and its accounts up to the process's peak mark. */
void nmt_accounts_mark_peak(struct nmt_shard *shard);

/* After the totals have gone back to zero. */
void nmt_peak_marks_restart(void);

/* The category's account. If the category is unknown, or there is no room, that of an ancestor. */
NMT_INLINE struct nmt_account *nmt_account_of(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account =
        NMT_LIKELY(category < NMT_MAX_CATEGORIES) ? nmt_load(&shard->accounts[category]) : NULL;
    return NMT_LIKELY(account != NULL) ? account : nmt_account_open(shard, category);
}

/* These two count in the account and in each of its ancestors. */
NMT_INLINE void nmt_account_allocate(struct nmt_shard *shard, struct nmt_account *account,
                                     uint64_t bytes, ptrdiff_t mirror)
{
    for (;; account = nmt_load(&shard->accounts[account->parent])) {
        int64_t live = nmt_tally_allocate(&account->tally, bytes, mirror);
        int64_t rise = (int64_t)((uint64_t)live - (uint64_t)account->settled_bytes);
        if (NMT_UNLIKELY(rise > account->most_rise_bytes)) {
            nmt_account_settle(account);
        } else {
            int64_t highest = nmt_load(&account->rise_bytes);
            highest = NMT_MAX(highest, rise);
            if (mirror != 0)
                nmt_store(NMT_MIRROR_AT(&account->rise_bytes, NMT_SEGMENT_BYTES), highest);
            nmt_store(&account->rise_bytes, highest);
        }
        if (account->category == NMT_ALL)
            return;
    }
}

NMT_INLINE void nmt_account_free(struct nmt_shard *shard, struct nmt_account *account,
                                 uint64_t bytes, ptrdiff_t mirror)
{
    for (;; account = nmt_load(&shard->accounts[account->parent])) {
        int64_t live = nmt_tally_free(&account->tally, bytes, mirror);
        int64_t fall = (int64_t)((uint64_t)account->settled_bytes - (uint64_t)live);
        if (NMT_UNLIKELY(fall > account->most_fall_bytes))
            nmt_account_settle(account);
        if (account->category == NMT_ALL)
            return;
    }
}

#endif
