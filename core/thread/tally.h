/* Counting into a tally that has one writer: no locked instruction, and no load from the mirror.
 * mirror is nmt_mirror_distance, which the caller loads once. */
#ifndef NMT_THREAD_TALLY_H
#define NMT_THREAD_TALLY_H

#include "ledger/mirror.h"
#include "ledger/sums.h"

/* Without a mirror this stores twice to one place, which costs less than asking. */
#define nmt_store_own(word, value, mirror)                                                         \
    do {                                                                                           \
        __typeof__(nmt_load(word)) own_ = (value);                                                 \
        nmt_store(NMT_MIRROR_AT(word, mirror), own_);                                              \
        nmt_store(word, own_);                                                                     \
    } while (0)

/* Adds one block to a count of bytes and the count of blocks that follows it. */
NMT_INLINE void nmt_pair_add(_Atomic uint64_t *pair, uint64_t bytes, ptrdiff_t mirror)
{
#ifdef NMT_UNDER_TSAN /* which knows no atomic vectors */
    nmt_store_own(&pair[0], nmt_load_plain(&pair[0]) + bytes, mirror);
    nmt_store_own(&pair[1], nmt_load_plain(&pair[1]) + 1, mirror);
#else
    typedef uint64_t vector __attribute__((vector_size(16), may_alias));
    vector sum = *(vector *)pair + (vector){bytes, 1};
    *(vector *)NMT_MIRROR_AT(pair, mirror) = sum;
    *(vector *)pair = sum;
#endif
}

NMT_INLINE void nmt_tally_allocate(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    nmt_pair_add(&tally->allocated_bytes, bytes, mirror);
}

NMT_INLINE void nmt_tally_free(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    nmt_pair_add(&tally->freed_bytes, bytes, mirror);
}

/* Before the first change that follows a new peak: keeps what was live then. So a peak costs
 * nothing in proportion to the number of sites. */
NMT_INLINE void nmt_tally_mark_peak(struct nmt_tally *tally, _Atomic uint32_t *mark,
                                    uint32_t peak_mark)
{
    if (NMT_UNLIKELY(nmt_load_plain(mark) < peak_mark)) {
        nmt_mirror_store(&tally->at_peak_bytes, nmt_tally_live_bytes(tally));
        nmt_mirror_store(mark, peak_mark);
    }
}

#endif
