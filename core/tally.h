/* Counting into a tally that has one writer: no locked instruction, and no load from the mirror.
 * mirror is nmt_mirror_distance, which the caller loads once. */
#ifndef NMT_TALLY_H
#define NMT_TALLY_H

#include "ledger/account_math.h"
#include "ledger/table.h"

/* A word's only writer cannot race on it, and a plain load folds into the instruction that uses it.
 */
#define nmt_load_own(word) (*(const __typeof__(nmt_load(word)) *)(word))

/* Without a mirror this stores twice to one place, which costs less than asking. */
#define nmt_store_own(word, value, mirror)                                                         \
    do {                                                                                           \
        __typeof__(nmt_load(word)) own_ = (value);                                                 \
        nmt_store(NMT_MIRROR_AT(word, mirror), own_);                                              \
        nmt_store(word, own_);                                                                     \
    } while (0)

NMT_INLINE void nmt_tally_allocate(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    nmt_store_own(&tally->allocated_bytes, nmt_load_own(&tally->allocated_bytes) + bytes, mirror);
    nmt_store_own(&tally->allocated_blocks, nmt_load_own(&tally->allocated_blocks) + 1, mirror);
}

NMT_INLINE void nmt_tally_free(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    nmt_store_own(&tally->freed_bytes, nmt_load_own(&tally->freed_bytes) + bytes, mirror);
    nmt_store_own(&tally->freed_blocks, nmt_load_own(&tally->freed_blocks) + 1, mirror);
}

/* Before the first change that follows a new peak: keeps what was live then. So a peak costs
 * nothing in proportion to the number of sites. */
NMT_INLINE void nmt_tally_mark_peak(struct nmt_tally *tally, _Atomic uint32_t *mark,
                                    uint32_t peak_mark)
{
    if (NMT_UNLIKELY(nmt_load_own(mark) < peak_mark)) {
        nmt_publish_store(&tally->at_peak_bytes, nmt_tally_live_bytes(tally));
        nmt_publish_store(mark, peak_mark);
    }
}

#endif
