/* Applies plans, and tells the ledger which allocators are followed. One thread at a time may do
 * so, after nmt has started. */
#ifndef NMT_PRELOAD_EMBEDDED_APPLY_H
#define NMT_PRELOAD_EMBEDDED_APPLY_H

#include "base/compiler.h"
#include "plan.h"

/* Those of the last call of nmt_plans_prepare(). */
extern NMT_HIDDEN struct nmt_patches nmt_patches;

/* Makes the trampolines for each loaded module that has a plan, and lists the patches. Writing
 * those is left to `nmt attach`, which can stop the other threads. plans may be NULL. */
void nmt_plans_prepare(const struct nmt_plans *plans);

/* Applies the plans of `nmt run`, if there are any. The process must have one thread. */
void nmt_plans_apply_at_start(void);

/* Whether a call that maps, from this address, is an allocator's: a shared or a followed one. */
bool nmt_is_allocators_mapping(const void *caller);

#endif
