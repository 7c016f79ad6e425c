/* Guard mode for nmt_malloc() and its family. A guarded block has a trailer but no header, so it is
 * still one of the allocator's own blocks. Freed ones wait in a quarantine, where a second free
 * cannot be mistaken for that of a new block. */
#ifndef NMT_API_GUARD_H
#define NMT_API_GUARD_H

#include "budget/budget.h"
#include "walker.h"

#define NMT_TRAILER_BYTES 16

bool nmt_guard_is_on(void);

/* Also true until nmt has started and read NMT_GUARD, so that the very first block can be guarded.
 */
NMT_INLINE bool nmt_may_guard(void)
{
    return NMT_UNLIKELY(nmt_load_plain(&nmt_checks) & NMT_CHECK_GUARD);
}

/* Guards a new block that has been counted, and has room for the trailer. */
void nmt_guard_add(void *block, size_t bytes, struct nmt_caller caller);

/* nmt_realloc() and nmt_free(), for any block. */
void *nmt_guard_realloc(nmt_category category, void *block, size_t bytes, struct nmt_caller caller);
void nmt_guard_free(void *block);

/* With the trailer; or SIZE_MAX, which every allocator refuses. */
NMT_INLINE size_t nmt_guarded_bytes(size_t bytes)
{
    return bytes <= SIZE_MAX - NMT_TRAILER_BYTES ? bytes + NMT_TRAILER_BYTES : SIZE_MAX;
}

#endif
