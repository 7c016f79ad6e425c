/* Counting into a tally that has one writer: no locked instruction, and no load from the mirror.
 * mirror is nmt_mirror_distance, which the caller loads once. */
#ifndef NMT_TALLY_H
#define NMT_TALLY_H

#include "ledger/account_math.h"
#include "ledger/table.h"

/* Returns the new sum of bytes. */
NMT_INLINE uint64_t nmt_tally_count(_Atomic uint64_t *bytes_sum, _Atomic uint64_t *blocks_sum,
                                    uint64_t bytes, ptrdiff_t mirror)
{
    uint64_t all_bytes = nmt_load(bytes_sum) + bytes, all_blocks = nmt_load(blocks_sum) + 1;
    if (mirror != 0) {
        nmt_store(NMT_MIRROR_AT(bytes_sum, NMT_SEGMENT_BYTES), all_bytes);
        nmt_store(NMT_MIRROR_AT(blocks_sum, NMT_SEGMENT_BYTES), all_blocks);
    }
    nmt_store(bytes_sum, all_bytes);
    nmt_store(blocks_sum, all_blocks);
    return all_bytes;
}

/* Both return the live bytes. */
NMT_INLINE int64_t nmt_tally_allocate(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    uint64_t freed = nmt_load(&tally->freed_bytes);
    return (
        int64_t)(nmt_tally_count(&tally->allocated_bytes, &tally->allocated_blocks, bytes, mirror) -
                 freed);
}

NMT_INLINE int64_t nmt_tally_free(struct nmt_tally *tally, uint64_t bytes, ptrdiff_t mirror)
{
    uint64_t allocated = nmt_load(&tally->allocated_bytes);
    return (int64_t)(allocated -
                     nmt_tally_count(&tally->freed_bytes, &tally->freed_blocks, bytes, mirror));
}

/* Before the first change that follows a new peak: keeps what was live then. So a peak costs
 * nothing in proportion to the number of sites. */
NMT_INLINE void nmt_tally_mark_peak(struct nmt_tally *tally, _Atomic uint32_t *mark,
                                    uint32_t peak_mark)
{
    if (NMT_UNLIKELY(nmt_load(mark) < peak_mark)) {
        nmt_publish_store(&tally->at_peak_bytes, nmt_tally_live_bytes(tally));
        nmt_publish_store(mark, peak_mark);
    }
}

#endif
