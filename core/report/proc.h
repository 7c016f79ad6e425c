/* What /proc says about other processes. */
#ifndef NMT_REPORT_PROC_H
#define NMT_REPORT_PROC_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Tells a process from all others, though PIDs are reused and differ between namespaces. */
struct nmt_proc_identity {
    uint32_t pid; /* in its own namespace */
    uint64_t pid_namespace, start_ticks;
};

static inline bool nmt_proc_is_same(const struct nmt_proc_identity *a,
                                    const struct nmt_proc_identity *b)
{
    return a->pid == b->pid && a->pid_namespace == b->pid_namespace &&
           a->start_ticks == b->start_ticks;
}

uint64_t nmt_proc_own_namespace(void);

/* False if there is no such process. A namespace that we may not see is taken to be ours. */
bool nmt_proc_identify(pid_t pid, struct nmt_proc_identity *identity);

/* The PID that our /proc gives to this process, or 0. */
pid_t nmt_proc_find(const struct nmt_proc_identity *identity);

#define NMT_THREAD_NAME_BYTES 16

/* Leaves name alone if the process has no thread with this id in our PID namespace. */
void nmt_proc_thread_name(pid_t pid, uint32_t tid, char name[NMT_THREAD_NAME_BYTES + 1]);

/* Finds a file that the process maps shared and writable. On failure errno says why. */
bool nmt_proc_find_mapping(pid_t pid, const char *suffix, char path[PATH_MAX]);

/* Visits the processes that hold an exclusive flock(), as each one with a ledger does. */
void nmt_proc_each_lock_holder(void (*visit)(pid_t pid, void *context), void *context);

#endif
