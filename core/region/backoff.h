/* A change to thousands of regions would lose the CAS to small changes for as long as they keep
 * coming. So a writer that keeps losing asks the others to hold back for twice as long as its last
 * try took. They go on when it is done or the time is up, so a writer that is stopped holds nobody
 * up for long. */
#ifndef NMT_REGION_BACKOFF_H
#define NMT_REGION_BACKOFF_H

#include "ledger/region_layout.h"

/* Start with zeroed memory. */
struct nmt_contender {
    uint64_t wasted_nodes;
    uint64_t lost_at_ns;     /* 0 until it has wasted much */
    uint64_t asked_until_ns; /* 0 if it has not asked */
};

void nmt_backoff_wait(struct nmt_space_record *space);

/* Before each try, outside a read section. */
NMT_INLINE void nmt_backoff_before_try(struct nmt_space_record *space,
                                       const struct nmt_contender *self)
{
    if (NMT_UNLIKELY(nmt_load(&space->hold_back_until_ns) != 0) && self->asked_until_ns == 0)
        nmt_backoff_wait(space);
}

void nmt_backoff_after_loss(struct nmt_space_record *space, struct nmt_contender *self,
                            uint32_t draft_nodes);

NMT_INLINE void nmt_backoff_end(struct nmt_space_record *space, uint64_t asked_until_ns)
{
    if (NMT_UNLIKELY(asked_until_ns != 0))
        atomic_compare_exchange_strong(&space->hold_back_until_ns, &asked_until_ns, 0);
}

#endif
