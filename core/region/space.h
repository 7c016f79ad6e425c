/* The address spaces, each of which is a name and the root of a tree. */
#ifndef NMT_REGION_SPACE_H
#define NMT_REGION_SPACE_H

#include "ledger/region_layout.h"
#include "ledger/table.h"

/* The process's own record, or NULL until something is recorded in any space. */
extern NMT_HIDDEN struct nmt_space_record *_Atomic nmt_process_space;

nmt_status nmt_space_open_slow(nmt_space space, struct nmt_space_record **out);

/* NMT_EINVAL if the space is unknown; NMT_ENOMEM if there is no room for the process's own. */
NMT_INLINE nmt_status nmt_space_open(nmt_space space, struct nmt_space_record **out)
{
    /* Acquire, pairs with the store in nmt_space_open_slow(). */
    *out = atomic_load_explicit(&nmt_process_space, memory_order_acquire);
    if (NMT_LIKELY(space == NMT_PROCESS_SPACE && *out != NULL))
        return NMT_OK;
    return nmt_space_open_slow(space, out);
}

/* Every number below this has a record, which may be unused. */
nmt_space nmt_space_count(void);

static inline struct nmt_space_record *nmt_space_at(nmt_space space)
{
    return NMT_RECORD(NMT_TABLE_REGION_SPACES, struct nmt_space_record, space);
}

#endif
