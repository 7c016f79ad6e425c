/* What the OS says about other processes: on Linux, /proc. */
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
/* There a thread that ptrace has stopped in a system call does not resume as on Linux. */
bool nmt_proc_is_gvisor(void);

/* False if there is no such process; any of its threads will do for pid. A namespace that we may
 * not see is taken to be ours. */
bool nmt_proc_identify(pid_t pid, struct nmt_proc_identity *identity);
bool nmt_proc_has_identity(pid_t pid, const struct nmt_proc_identity *identity);

/* False if there is no such process. */
bool nmt_proc_descent(pid_t pid, uint32_t *parent_pid, uint64_t *start_ticks);

/* The PID that our /proc gives to this process, or 0. */
pid_t nmt_proc_find(const struct nmt_proc_identity *identity);

/* 0 if it lies outside our namespace. */
pid_t nmt_proc_parent(pid_t pid);

/* Whether it is the copy that `nmt leaks` makes of a process, and so none in its own right. */
bool nmt_proc_is_scan_copy(pid_t pid);

/* A thread that has not ended, or 0. Once the main thread has, /proc/PID shows no memory or files,
 * but /proc/TID does. */
pid_t nmt_proc_live_thread(pid_t pid);

/* The same for the caller. */
pid_t nmt_proc_own_thread(void);

int64_t nmt_proc_start_unix_ns(uint64_t start_ticks);

/* Where a thread that waits in the kernel has its stack pointer; 0 for any other. */
uint64_t nmt_proc_stack_pointer(pid_t thread);

/* Private memory, from counters that the kernel keeps. Zeros if the process has ended. */
struct nmt_proc_memory {
    int64_t held_bytes;   /* anonymous, and resident or swapped out */
    int64_t mapped_bytes; /* writable, but for the main stack */
};

struct nmt_proc_memory nmt_proc_memory(pid_t live_thread);

/* The arguments, joined by spaces and cut to fit. */
void nmt_proc_command(pid_t live_thread, char *text, size_t size);

/* The path of the cgroup that accounts for its memory, in version 1 or 2; "" if there is none. */
void nmt_proc_cgroup(pid_t live_thread, char path[PATH_MAX]);

/* Its RSS and PSS, or -1 if it has ended or hides them. For the second the kernel visits every
 * resident page, which takes milliseconds for each GiB. */
int64_t nmt_proc_resident_bytes(pid_t live_thread);
int64_t nmt_proc_proportional_bytes(pid_t live_thread);

/* Whether the process acts, or could act, as this user. */
bool nmt_proc_has_user(pid_t pid, uid_t user);

#define NMT_THREAD_NAME_BYTES 16

/* Leaves name alone if the process has no thread with this id in our PID namespace. */
void nmt_proc_thread_name(pid_t pid, uint32_t tid, char name[NMT_THREAD_NAME_BYTES + 1]);

/* What a process's mappings show of nmt. */
struct nmt_tracker_maps {
    char ledger[PATH_MAX]; /* the file that it holds as its own; "" if it has none, or none left */
    uint64_t candidates[64]; /* addresses where its tables may begin */
    size_t candidate_count;
};

/* nmt's memory lies in its zone, unless a sandbox or an emulator ignored that wish. */
enum nmt_maps_search { NMT_SEARCH_ZONE, NMT_SEARCH_EVERYWHERE };

/* On failure errno says why. */
bool nmt_proc_tracker_maps(pid_t live_thread, enum nmt_maps_search search,
                           struct nmt_tracker_maps *maps);

/* Its memory, for the two calls below; or -1, with errno set. */
int nmt_proc_open_memory(pid_t live_thread);
/* Fails with ESRCH once the process has ended, or runs another program. */
bool nmt_proc_read_memory(int memory, uint64_t address, void *out, size_t bytes);
void nmt_proc_close_memory(int memory);

/* A descriptor of its /proc/PID/pagemap, or -1. */
int nmt_proc_open_pagemap(pid_t live_thread);

void nmt_proc_each(void (*visit)(pid_t pid, void *context), void *context);

#endif
