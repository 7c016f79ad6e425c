/* Stops all threads of a process through ptrace, and reads their registers.
 *
 * The caller must be a thread that ends soon afterwards, with SIGCHLD blocked everywhere. Its end
 * lets go of a thread that stopped too late or has died, which no call can do. No status is ever
 * collected here: that of a dead process is its parent's, and a signal stays with its thread. */
#ifndef NMT_CLI_LEAKS_THREADS_H
#define NMT_CLI_LEAKS_THREADS_H

#include "leaks/machine.h"
#include "report/collections.h"
#include "report/error.h"
#include "report/proc.h"

typedef NMT_ARRAY(uint64_t) leak_words;

struct leak_thread {
    pid_t tid;
    char name[NMT_THREAD_NAME_BYTES + 1];
    bool is_held;
    bool is_interrupted; /* it stopped for us, and not for a signal or for job control */
    int signal;          /* that it was about to take */
    struct leak_registers registers;
    leak_words vector_words; /* those that are not 0 */
};

struct leak_threads {
    NMT_ARRAY(struct leak_thread) all; /* once stopped, at least one, and none that has ended */
    bool was_stopped;                  /* already, by job control */
    bool was_refused;                  /* by ptrace */
};

/* Waits a little for a moment when no thread is blocked in a transfer that a stop would cut short.
 */
bool leak_threads_await_transfers(pid_t pid, struct nmt_error *error);

/* Release and free them in either case. */
bool leak_threads_stop(struct leak_threads *threads, pid_t pid, struct nmt_error *error);
void leak_threads_release(struct leak_threads *threads);
void leak_threads_free(struct leak_threads *threads);

bool leak_threads_have(const struct leak_threads *threads, pid_t tid);

/* The status of a traced thread's stop, as in si_status; or -1 with errno ESRCH or ETIMEDOUT. */
int leak_await_stop(pid_t tid, int64_t deadline_ns);

#endif
