/* What /proc says about a process that is to be attached to. Failures end the program. */
#ifndef NMT_CLI_ATTACH_PROCESS_H
#define NMT_CLI_ATTACH_PROCESS_H

#include "report/collections.h"

#include <sys/types.h>

typedef NMT_ARRAY(pid_t) thread_list;

/* Fills the list with the threads that have not ended, of which there is at least one. */
void process_list_threads(pid_t pid, thread_list *threads);
/* The same, but the list may be empty. False if there is no such process. */
bool process_try_list_threads(pid_t pid, thread_list *threads);

/* Rejects a process that cannot be attached to, or not without harm. */
void process_check(pid_t pid, pid_t live_thread);

/* Whether the thread has seccomp filters beyond ours. */
bool process_has_more_filters(pid_t tid);

bool process_is_in_strict_mode(pid_t tid); /* of seccomp */
bool process_has_shadow_stack(pid_t tid);

/* Explains why ptrace() refused the thread. Returns only if the thread has ended. */
void process_explain_refusal(pid_t pid, pid_t tid);

enum thread_activity {
    THREAD_WAITING,      /* in a system call that no allocation makes */
    THREAD_RUNNING,      /* or about to, once it gets a lock or its memory */
    THREAD_TRANSFERRING, /* a stop would cut its system call short, with part of the data moved */
};

enum thread_activity process_thread_activity(pid_t tid);

#endif
