#include "thread/process.h"

#include "ledger/notes.h"

static struct nmt_state_page before_start = {.generation = NMT_GENERATION_BEFORE_START};
struct nmt_state_page *_Atomic nmt_state_page = &before_start;

atomic_bool nmt_is_detached, nmt_has_shut_down;
static _Atomic uint32_t settings_holder; /* 0 if they are not locked */

void nmt_generation_advance(void)
{
    /* While nmt starts, it must not become a value that a thread's key can have. */
    struct nmt_state_page *page = atomic_load(&nmt_state_page);
    if (atomic_load(&page->generation) >= NMT_FIRST_GENERATION)
        atomic_fetch_add(&page->generation, 1); /* pairs with the load in shard.c's catch_up() */
}

nmt_status nmt_tracking_status(void)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    return nmt_current_level() != NMT_LEVEL_OFF ? NMT_OK : NMT_EOFF;
}

nmt_status nmt_bad_call(void)
{
    if (nmt_start())
        nmt_note_loss(NMT_LOSS_BAD_CALLS);
    return NMT_EINVAL;
}

bool nmt_is_own_process(bool if_unknown)
{
    uint32_t process = nmt_os_process_id();
    return process != 0 ? process == nmt_header()->pid : if_unknown;
}

bool nmt_thread_exit_begin(void)
{
    while (nmt_start()) {
        /* Sequentially consistent: nmt_reset_if_idle() sees this thread, or this sees its phase. */
        atomic_fetch_add(&atomic_load(&nmt_state_page)->ending_threads, 1);
        if (nmt_phase() == NMT_PHASE_RUNNING)
            return true;
        nmt_thread_exit_end();
    }
    return false;
}

void nmt_thread_exit_end(void)
{
    atomic_fetch_sub(&atomic_load(&nmt_state_page)->ending_threads, 1);
}

void nmt_settings_lock(void)
{
    const uint32_t self = nmt_os_killable_thread() ?: 1;
    for (uint32_t holder = 0; !atomic_compare_exchange_strong(&settings_holder, &holder, self);) {
        /* This thread may have been given the id of the one that was killed. */
        if (holder != nmt_os_killable_thread() && !nmt_os_thread_was_killed(holder))
            holder = 0;
        nmt_os_yield();
    }
}

void nmt_settings_unlock(void)
{
    atomic_store(&settings_holder, 0);
}
