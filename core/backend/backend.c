#include "backend/backend.h"

#include "backend/budget.h"
#include "backend/guard.h"
#include "thread_records.h"

#include <nmt/process.h>

static atomic_flag settings_are_locked = ATOMIC_FLAG_INIT;

void nmt_backend_start(bool guards)
{
    nmt_settings_unlock(); /* a fork may have cut an earlier start short */
    const char *limits = nmt_os_getenv("NMT_LIMIT");
    if (limits != NULL && nmt_current_level() != NMT_LEVEL_OFF)
        nmt_limits_apply(limits);
    atomic_store(&nmt_is_unguarded, !guards);
}

void nmt_backend_after_fork(void)
{
    nmt_settings_unlock();
    nmt_budgets_after_fork();
}

void nmt_backend_finish(void)
{
    if (nmt_load(&nmt_mirror_distance) != 0)
        nmt_threads_rename_all();
}

nmt_status nmt_bad_call(void)
{
    if (nmt_start())
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
    return NMT_EINVAL;
}

nmt_status nmt_tracking_status(void)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    return nmt_current_level() != NMT_LEVEL_OFF ? NMT_OK : NMT_EOFF;
}

void nmt_settings_lock(void)
{
    while (atomic_flag_test_and_set(&settings_are_locked))
        nmt_os_yield();
}

void nmt_settings_unlock(void)
{
    atomic_flag_clear(&settings_are_locked);
}

nmt_level nmt_level_get(void)
{
    return nmt_start() ? nmt_current_level() : NMT_LEVEL_OFF;
}

nmt_status nmt_level_set(nmt_level level)
{
    if (level != NMT_LEVEL_OFF && level != NMT_LEVEL_SUMMARY && level != NMT_LEVEL_DETAIL)
        return nmt_bad_call();
    if (!nmt_start())
        return level == NMT_LEVEL_OFF ? NMT_OK : NMT_ENOMEM;
    _Atomic uint32_t *current = &nmt_header()->level;
    uint32_t before = atomic_load(current);
    do {
        if (before == NMT_LEVEL_OFF && level != NMT_LEVEL_OFF)
            return NMT_EOFF;
    } while (!atomic_compare_exchange_weak(current, &before, level));
    nmt_publish_shared(current);
    nmt_restamp();
    return NMT_OK;
}

void nmt_shutdown(void)
{
    nmt_level_set(NMT_LEVEL_OFF);
}
