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

void nmt_accounts_settle(struct nmt_shard *shard);
/* Brings the shard and its accounts up to the process's peak mark. */
void nmt_accounts_mark_peak(struct nmt_shard *shard);

/* After the peaks have gone back to what is live: makes this the moment of the peak. */
void nmt_peak_marks_restart(void);

/* The category's account. If the category is unknown, or there is no room, that of an ancestor. */
NMT_INLINE struct nmt_account *nmt_account_of(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_account *account =
        NMT_LIKELY(category < NMT_MAX_CATEGORIES) ? nmt_load(&shard->accounts[category]) : NULL;
    return NMT_LIKELY(account != NULL) ? account : nmt_account_open(shard, category);
}

/* How far the account's live bytes would be above what it has settled, after a change. */
NMT_INLINE int64_t nmt_account_rise(const struct nmt_account *account, uint64_t change)
{
    return (int64_t)(nmt_load_own(&account->tally.allocated_bytes) + change -
                     nmt_load_own(&account->tally.freed_bytes) - (uint64_t)account->settled_bytes);
}

NMT_INLINE bool nmt_account_is_due(const struct nmt_account *account, uint64_t bytes, bool is_free)
{
    uint64_t left_bytes = nmt_load_own(&account->tally.allocated_bytes) -
                          (nmt_load_own(&account->tally.freed_bytes) + bytes);
    return is_free ? (int64_t)left_bytes < account->least_bytes
                   : nmt_account_rise(account, bytes) > account->most_rise_bytes;
}

/* In an account that is not due. */
NMT_INLINE void nmt_account_count(struct nmt_account *account, uint64_t bytes, bool is_free,
                                  ptrdiff_t mirror)
{
    if (is_free) {
        nmt_tally_free(&account->tally, bytes, mirror);
        return;
    }
    int64_t rise = nmt_account_rise(account, bytes), highest = nmt_load_own(&account->rise_bytes);
    nmt_tally_allocate(&account->tally, bytes, mirror);
    nmt_store_own(&account->rise_bytes, NMT_MAX(highest, rise), mirror);
}

NMT_INLINE struct nmt_account *nmt_account_at(const struct nmt_shard *shard, nmt_category category)
{
    return *(struct nmt_account *const *)&shard->accounts[category];
}

/* Counts a block in or out of the category's account and its ancestors', provided that they exist
 * and none is due to be settled. Otherwise changes nothing. It makes no call. */
NMT_INLINE bool nmt_accounts_count_quickly(struct nmt_shard *shard, nmt_category category,
                                           uint64_t bytes, bool is_free, ptrdiff_t mirror)
{
    struct nmt_account *root = nmt_account_at(shard, NMT_ALL);
    if (NMT_UNLIKELY(nmt_account_is_due(root, bytes, is_free)))
        return false;
    if (NMT_LIKELY(category == NMT_ALL)) {
        nmt_account_count(root, bytes, is_free, mirror);
        return true;
    }
    if (NMT_UNLIKELY(category >= NMT_MAX_CATEGORIES || nmt_account_at(shard, category) == NULL))
        return false;
    struct nmt_account *account = nmt_account_at(shard, category);
    if (NMT_UNLIKELY(nmt_account_is_due(account, bytes, is_free)))
        return false;
    for (nmt_category above = account->parent; above != NMT_ALL;
         above = nmt_account_at(shard, above)->parent)
        if (NMT_UNLIKELY(nmt_account_is_due(nmt_account_at(shard, above), bytes, is_free)))
            return false;
    nmt_account_count(account, bytes, is_free, mirror);
    while (account->parent != NMT_ALL) {
        account = nmt_account_at(shard, account->parent);
        nmt_account_count(account, bytes, is_free, mirror);
    }
    nmt_account_count(root, bytes, is_free, mirror);
    return true;
}

/* The same in any case. */
void nmt_accounts_count(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                        bool is_free);

#endif
