/* What a thread has asked for itself: scopes, a watch, a failure to come. */
#ifndef NMT_THREAD_SETTINGS_H
#define NMT_THREAD_SETTINGS_H

#include "thread/shard.h"

#include <nmt/diagnose.h>

/* Made on first use, and cleared when its thread ends. */
struct nmt_thread_settings {
    uint64_t countdown; /* allocations up to the one that fails, or 0 */
    bool is_watching;
    nmt_watch watch;
    uint64_t scope_depth; /* may pass NMT_MAX_SCOPES, so that pops still match */
    nmt_category outer_scopes[NMT_MAX_SCOPES];
};

void nmt_thread_settings_clear(struct nmt_shard *shard);

#endif
