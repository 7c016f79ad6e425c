/* What a thread has asked for itself: scopes, a watch, a failure to come. */
#ifndef NMT_BACKEND_THREAD_STATE_H
#define NMT_BACKEND_THREAD_STATE_H

#include "site.h"

#include <nmt/diagnose.h>
#include <nmt/thread.h>

/* A shard's `backend`: made on first use, and cleared when its thread ends. */
struct nmt_thread_extras {
    uint64_t countdown; /* allocations up to the one that fails, or 0 */
    bool is_watching;
    nmt_watch watch;
    uint64_t scope_depth; /* may pass NMT_MAX_SCOPES, so that pops still match */
    uint16_t outer_scopes[NMT_MAX_SCOPES];
};

void nmt_thread_extras_clear(struct nmt_shard *shard);

/* Counts an allocation down. True if it is the one to fail. */
NMT_INLINE bool nmt_thread_must_fail(struct nmt_shard *shard)
{
    struct nmt_thread_extras *extras = shard->backend;
    if (NMT_LIKELY(extras == NULL || extras->countdown == 0) || --extras->countdown != 0)
        return false;
    nmt_detour_self(false);
    return true;
}

void nmt_thread_show_watch(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                           struct nmt_caller caller);

NMT_INLINE bool nmt_thread_is_watching(const struct nmt_shard *shard)
{
    const struct nmt_thread_extras *extras = shard->backend;
    return extras != NULL && extras->is_watching;
}

#endif
