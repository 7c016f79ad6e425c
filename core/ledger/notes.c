#include "ledger/notes.h"

#include "ledger/mirror.h"

void nmt_note_loss(enum nmt_loss loss)
{
    _Atomic uint64_t *count = &nmt_header()->losses[loss];
    atomic_fetch_add(count, 1);
    nmt_mirror_shared(count);
}

void nmt_note_flag(enum nmt_ledger_flag flag)
{
    _Atomic uint32_t *flags = &nmt_header()->flags;
    if ((nmt_load(flags) & flag) == flag)
        return;
    atomic_fetch_or(flags, flag);
    nmt_mirror_shared(flags);
}

void nmt_clear_flag(enum nmt_ledger_flag flag)
{
    atomic_fetch_and(&nmt_header()->flags, ~(uint32_t)flag);
    nmt_mirror_shared(&nmt_header()->flags);
}

void nmt_note_peak(int64_t bytes)
{
    _Atomic int64_t *peak = &nmt_header()->peak_bytes;
    if (bytes / 2 < nmt_load(peak) / 3 * 2)
        return; /* within a third is near enough, and keeps writers off the header */
    nmt_raise(peak, bytes);
    nmt_mirror_shared(peak);
}

void nmt_note_own_bytes(size_t bytes)
{
    if (bytes == 0)
        return;
    _Atomic uint64_t *own = &nmt_header()->own_bytes;
    atomic_fetch_add(own, bytes);
    nmt_mirror_shared(own);
}
