#include "thread/settings.h"

#include "ledger/own_memory.h"
#include "thread/transient.h"

static NMT_COLD struct nmt_thread_settings *make_settings(void)
{
    struct nmt_shard *entered = nmt_shard_enter_slow();
    if (entered == NULL)
        return NULL;
    struct nmt_shard *own = nmt_self.shard;
    if (own != NULL && own->settings == NULL)
        own->settings = nmt_own_memory(sizeof(struct nmt_thread_settings));
    nmt_shard_leave(entered);
    return own != NULL ? own->settings : NULL;
}

/* NULL if there is no memory, or the thread is past its end. They are used without entering the
 * shard: a signal handler that pops what it pushes leaves them as they were. */
NMT_INLINE struct nmt_thread_settings *own_settings(void)
{
    const struct nmt_shard *shard = nmt_self.shard;
    return NMT_LIKELY(shard != NULL && shard->settings != NULL) ? shard->settings : make_settings();
}

void nmt_thread_settings_clear(struct nmt_shard *shard)
{
    struct nmt_thread_settings *settings = shard->settings;
    if (settings != NULL) {
        settings->countdown = settings->scope_depth = 0;
        settings->is_watching = false;
    }
}

nmt_status nmt_scope_push(nmt_category category)
{
    struct nmt_thread_settings *settings = own_settings();
    if (NMT_UNLIKELY(settings == NULL))
        return nmt_self.has_ended ? NMT_OK : NMT_ENOMEM;
    uint64_t depth = settings->scope_depth++;
    if (NMT_UNLIKELY(depth >= NMT_MAX_SCOPES)) {
        nmt_bad_call();
        return NMT_ENOMEM;
    }
    nmt_signal_fence();
    settings->outer_scopes[depth] = nmt_self.shard->scope;
    if (NMT_UNLIKELY(nmt_category_find(category) == NULL))
        return category == NMT_SCOPE_CATEGORY ? NMT_OK : nmt_bad_call();
    nmt_self.shard->scope = category;
    return NMT_OK;
}

nmt_status nmt_scope_pop(void)
{
    struct nmt_thread_settings *settings = own_settings();
    if (NMT_UNLIKELY(settings == NULL || settings->scope_depth == 0))
        return nmt_self.has_ended ? NMT_OK : nmt_bad_call();
    uint64_t depth = settings->scope_depth - 1;
    if (NMT_LIKELY(depth < NMT_MAX_SCOPES))
        nmt_self.shard->scope = settings->outer_scopes[depth];
    nmt_signal_fence();
    settings->scope_depth = depth;
    return NMT_OK;
}

nmt_category nmt_scope_swap(nmt_category category)
{
    if (NMT_UNLIKELY(nmt_self.shard == NULL)) {
        struct nmt_shard *entered = nmt_shard_enter_slow();
        if (entered != NULL)
            nmt_shard_leave(entered);
        if (nmt_self.shard == NULL)
            return NMT_ALL;
    }
    const nmt_category last = nmt_self.shard->scope;
    if (NMT_LIKELY(nmt_category_find(category) != NULL)) {
        nmt_self.shard->scope = category;
    } else if (category != NMT_SCOPE_CATEGORY) {
        nmt_self.shard->scope = NMT_ALL;
        nmt_bad_call();
    }
    return last;
}

nmt_category nmt_scope_category(void)
{
    return nmt_self.shard != NULL ? nmt_self.shard->scope : NMT_ALL;
}

nmt_status nmt_watch_begin(void)
{
    nmt_status status = nmt_tracking_status();
    if (status != NMT_OK)
        return status;
    struct nmt_thread_settings *settings = own_settings();
    if (settings == NULL)
        return NMT_ENOMEM;
    if (settings->is_watching)
        return nmt_bad_call();
    settings->watch = (nmt_watch){.category = NMT_NO_CATEGORY};
    settings->is_watching = true;
    nmt_request_slow_path(true);
    return NMT_OK;
}

nmt_status nmt_watch_end(nmt_watch *out)
{
    struct nmt_thread_settings *settings = own_settings();
    if (out == NULL || settings == NULL || !settings->is_watching)
        return nmt_bad_call();
    settings->is_watching = false;
    nmt_request_slow_path(false);
    *out = settings->watch;
    return NMT_OK;
}

uint64_t nmt_fail_allocation(uint64_t nth)
{
    struct nmt_thread_settings *settings = nmt_tracking_status() == NMT_OK ? own_settings() : NULL;
    if (settings == NULL)
        return 1;
    uint64_t left = settings->countdown;
    settings->countdown = nth;
    if ((nth != 0) != (left != 0))
        nmt_request_slow_path(nth != 0);
    return left;
}
