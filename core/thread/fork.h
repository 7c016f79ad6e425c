/* Where the system does not wipe the state page in a child, as under gVisor and qemu-user, whoever
 * sees the fork does: an atfork handler, or the shim's hook for a call that runs none. Nobody sees
 * a fork by a bare instruction, whose child goes on as its parent and writes to the same file. So
 * readers prefer a live process's memory there, and it rewrites the file as it ends. */
#ifndef NMT_THREAD_FORK_H
#define NMT_THREAD_FORK_H

#include "thread/process.h"

/* Once in a family, when nmt runs. It may allocate. */
void nmt_forks_watch(void);

static inline bool nmt_forks_are_watched(void)
{
    return atomic_load(&nmt_state_page)->survives_fork;
}

/* Around a call that copies the address space. Signals wait meanwhile, since a handler in the child
 * would count as the parent. Neither needs thread-local storage, or changes errno. */
struct nmt_fork {
    bool is_watched;
    uint64_t signals;
} nmt_fork_begin(void);
void nmt_fork_end(struct nmt_fork fork, bool is_child);

#endif
