/* An allowance counts bytes against two limits, exactly, without a shared write for each.
 *
 * Far from the limits each shard has a purse, with credit that it spends and refills by a CAS on a
 * word of its own. Anyone may close a purse, which returns its credit. A question that the credit
 * leaves in doubt is answered by closing them all, so an idle thread holds nothing back. Purses are
 * sized by the distance to the nearest limit, and close to one there are none.
 *
 * A1: taken_bytes is the bytes in use plus all credit, and only a CAS that keeps it within the hard
 *     limit admits more.
 * A2: lent_bytes rises before a purse gets its credit, and recalled_bytes after the credit is back.
 *     So the credit is never more than their difference.
 *
 * All atomics here are sequentially consistent unless they say otherwise. */
#ifndef NMT_BACKEND_ALLOWANCE_H
#define NMT_BACKEND_ALLOWANCE_H

#include "os/compiler.h"

#include <nmt/base.h>

#define NMT_UNLIMITED INT64_MAX

/* The capacity in the high half and the credit in the low one; 0 while it is closed. Only the
 * shard's writer opens it, and it lives in the shard's account. */
typedef _Atomic uint64_t nmt_purse;

struct nmt_allowance {
    nmt_category category;
    _Atomic int64_t hard_bytes, soft_bytes;

    _Alignas(NMT_CACHE_LINE_BYTES) _Atomic int64_t taken_bytes;
    _Atomic uint64_t lent_bytes, recalled_bytes; /* sums of capacities, ever */
    _Atomic uint32_t doubters;                   /* while there are any, no purse is opened */
};

/* Adds to the credit, or takes from it. If false, nothing has changed. purse may be NULL. */
NMT_INLINE bool nmt_purse_add(nmt_purse *purse, int64_t bytes)
{
    uint64_t word = purse != NULL ? nmt_load(purse) : 0;
    return (uint32_t)word + (uint64_t)bytes <= word >> 32 && word != 0 &&
           atomic_compare_exchange_strong(purse, &word, word + (uint64_t)bytes);
}

/* These two are for when the purse will not do, and renew it. False if bytes do not fit. */
bool nmt_allowance_take(struct nmt_allowance *allowance, nmt_purse *purse, int64_t bytes);
/* Whatever the limit. Negative bytes are given back. */
void nmt_allowance_add(struct nmt_allowance *allowance, nmt_purse *purse, int64_t bytes);

/* Whether more than mark bytes are in use. A thread that is stopped in the few instructions that
 * open or close a purse is waited for only briefly; then its credit counts as in use. */
bool nmt_allowance_exceeds(struct nmt_allowance *allowance, int64_t mark);

/* Closes all purses. */
void nmt_allowance_recall(struct nmt_allowance *allowance);

#endif
