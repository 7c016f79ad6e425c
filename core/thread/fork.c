#include "thread/fork.h"

#include "ledger/file.h"
#include "os/os.h"

struct nmt_fork nmt_fork_begin(void)
{
    return nmt_forks_are_watched() ? (struct nmt_fork){true, nmt_os_block_signals()}
                                   : (struct nmt_fork){0};
}

void nmt_fork_end(struct nmt_fork fork, bool is_child)
{
    if (!fork.is_watched)
        return;
    if (is_child) {
        struct nmt_state_page *page = atomic_load(&nmt_state_page);
        atomic_store(&page->generation, 0);
        atomic_store(&page->phase, NMT_PHASE_STOPPED);
        atomic_store(&page->ending_threads, 0);
        nmt_file_drop_inherited_lock();
    }
    nmt_os_restore_signals(fork.signals);
}

static NMT_THREAD_LOCAL uint64_t signals_before_fork;

static void before_fork(void)
{
    signals_before_fork = nmt_fork_begin().signals;
}

static void in_parent(void)
{
    nmt_fork_end((struct nmt_fork){true, signals_before_fork}, false);
}

static void in_child(void)
{
    nmt_fork_end((struct nmt_fork){true, signals_before_fork}, true);
}

void nmt_forks_watch(void)
{
    nmt_os_at_fork(before_fork, in_parent, in_child);
}
