#include "ledger/mirror.h"
#include "thread/process.h"

#include <nmt/process.h>

nmt_level nmt_level_get(void)
{
    return nmt_start() ? nmt_current_level() : NMT_LEVEL_OFF;
}

nmt_status nmt_level_set(nmt_level level)
{
    if ((unsigned)level > NMT_LEVEL_SAMPLED)
        return nmt_bad_call();
    if (!nmt_start())
        return level == NMT_LEVEL_OFF ? NMT_OK : NMT_ENOMEM;
    if (level == NMT_LEVEL_OFF)
        atomic_store(&nmt_has_shut_down, true);
    _Atomic uint32_t *current = &nmt_header()->level;
    uint32_t before = atomic_load(current);
    do {
        if (before == NMT_LEVEL_OFF && level != NMT_LEVEL_OFF)
            return NMT_EOFF;
    } while (!atomic_compare_exchange_weak(current, &before, level));
    nmt_mirror_shared(current);
    nmt_generation_advance();
    return NMT_OK;
}

void nmt_shutdown(void)
{
    nmt_level_set(NMT_LEVEL_OFF);
}
