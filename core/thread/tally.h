/* Counting into a tally that has one writer: no locked instruction, and no load from the mirror.
 * mirror is nmt_mirror_distance, which the caller loads once. */
#ifndef NMT_THREAD_TALLY_H
#define NMT_THREAD_TALLY_H

#include "ledger/mirror.h"
#include "ledger/sums.h"

/* Counts one block in or out: its bytes, and the count of blocks that follows them. */
NMT_INLINE void nmt_tally_add(struct nmt_tally *tally, uint64_t bytes, bool is_free,
                              ptrdiff_t mirror)
{
    _Atomic uint64_t *pair = is_free ? &tally->freed_bytes : &tally->allocated_bytes;
#ifdef NMT_UNDER_TSAN /* which knows no atomic vectors */
    nmt_mirror_store_relaxed(&pair[0], nmt_load_plain(&pair[0]) + bytes, mirror);
    nmt_mirror_store_relaxed(&pair[1], nmt_load_plain(&pair[1]) + 1, mirror);
#else
    typedef uint64_t vector __attribute__((vector_size(16), may_alias));
    vector sum = *(vector *)pair + (vector){bytes, 1};
    *(vector *)NMT_MIRROR_AT(pair, mirror) = sum;
    *(vector *)pair = sum;
#endif
}

/* The same for a tally that has many writers. */
static inline void nmt_tally_add_shared(struct nmt_tally *tally, uint64_t bytes, bool is_free)
{
    _Atomic uint64_t *pair = is_free ? &tally->freed_bytes : &tally->allocated_bytes;
    atomic_fetch_add(&pair[0], bytes);
    atomic_fetch_add(&pair[1], 1);
    nmt_mirror_shared(&pair[0]);
    nmt_mirror_shared(&pair[1]);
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
