#include "backend/thread_state.h"
#include "backend/ignore.h"

#include "backend/backend.h"
#include "category.h"

static NMT_COLD struct nmt_thread_extras *make_extras(void)
{
    struct nmt_shard *entered = nmt_start() ? nmt_shard_enter_started() : NULL;
    if (entered == NULL)
        return NULL;
    struct nmt_shard *own = nmt_self.shard;
    if (own != NULL && own->backend == NULL)
        own->backend = nmt_own_memory(sizeof(struct nmt_thread_extras));
    nmt_shard_leave(entered);
    return own != NULL ? own->backend : NULL;
}

/* NULL if there is no memory, or the thread is past its end. They are used without entering the
 * shard: a signal handler that pops what it pushes leaves them as they were. */
NMT_INLINE struct nmt_thread_extras *own_extras(void)
{
    const struct nmt_shard *shard = nmt_self.shard;
    return NMT_LIKELY(shard != NULL && shard->backend != NULL) ? shard->backend : make_extras();
}

void nmt_thread_extras_clear(struct nmt_shard *shard)
{
    struct nmt_thread_extras *extras = shard->backend;
    if (extras != NULL) {
        extras->countdown = extras->scope_depth = 0;
        extras->is_watching = false;
    }
}

nmt_status nmt_scope_push(nmt_category category)
{
    struct nmt_thread_extras *extras = own_extras();
    if (NMT_UNLIKELY(extras == NULL))
        return nmt_self.has_ended ? NMT_OK : NMT_ENOMEM;
    uint64_t depth = extras->scope_depth++;
    if (NMT_UNLIKELY(depth >= NMT_MAX_SCOPES)) {
        nmt_bad_call();
        return NMT_ENOMEM;
    }
    atomic_signal_fence(memory_order_seq_cst);
    extras->outer_scopes[depth] = (uint16_t)nmt_self.shard->scope;
    if (NMT_UNLIKELY(!nmt_category_is_known(category)))
        return category == NMT_SCOPE_CATEGORY ? NMT_OK : nmt_bad_call();
    nmt_self.shard->scope = category;
    return NMT_OK;
}

nmt_status nmt_scope_pop(void)
{
    struct nmt_thread_extras *extras = own_extras();
    if (NMT_UNLIKELY(extras == NULL || extras->scope_depth == 0))
        return nmt_self.has_ended ? NMT_OK : nmt_bad_call();
    uint64_t depth = extras->scope_depth - 1;
    if (NMT_LIKELY(depth < NMT_MAX_SCOPES))
        nmt_self.shard->scope = extras->outer_scopes[depth];
    atomic_signal_fence(memory_order_seq_cst);
    extras->scope_depth = depth;
    return NMT_OK;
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
    struct nmt_thread_extras *extras = own_extras();
    if (extras == NULL)
        return NMT_ENOMEM;
    if (extras->is_watching)
        return nmt_bad_call();
    extras->watch = (nmt_watch){.category = NMT_NO_CATEGORY};
    extras->is_watching = true;
    nmt_detour_self(true);
    return NMT_OK;
}

void nmt_thread_show_watch(struct nmt_shard *shard, nmt_category category, uint64_t bytes,
                           struct nmt_caller caller)
{
    nmt_watch *watch = &((struct nmt_thread_extras *)shard->backend)->watch;
    watch->bytes += bytes;
    if (watch->blocks++ == 0) {
        watch->category = category;
        watch->ticket = nmt_site_here(shard, category, bytes, caller);
    }
}

nmt_status nmt_watch_end(nmt_watch *out)
{
    struct nmt_thread_extras *extras = own_extras();
    if (out == NULL || extras == NULL || !extras->is_watching)
        return nmt_bad_call();
    extras->is_watching = false;
    nmt_detour_self(false);
    *out = extras->watch;
    return NMT_OK;
}

uint64_t nmt_fail_allocation(uint64_t nth)
{
    struct nmt_thread_extras *extras = nmt_tracking_status() == NMT_OK ? own_extras() : NULL;
    if (extras == NULL)
        return 1;
    uint64_t left = extras->countdown;
    extras->countdown = nth;
    if ((nth != 0) != (left != 0))
        nmt_detour_self(nth != 0);
    return left;
}

void nmt_ignore(bool on)
{
    nmt_self.ignores += on ? 1 : -1;
    nmt_detour_self(on);
}
