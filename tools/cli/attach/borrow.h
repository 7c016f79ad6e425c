/* Borrows one thread of another process through ptrace, to call functions on it.
 *
 * The thread never depends on its tracer. Each call returns into a signal frame that holds all of
 * its earlier state, so if nmt gives up or is killed, the thread finishes the call and carries on
 * by itself. Whether a call is safe at the point where it stopped is for the caller to judge. */
#ifndef NMT_CLI_ATTACH_BORROW_H
#define NMT_CLI_ATTACH_BORROW_H

#include "report/files.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The clock of all deadlines. */
static inline int64_t nmt_borrow_now_ns(void)
{
    return nmt_clock_ns(CLOCK_MONOTONIC);
}

/* Calls return to code that is written into executable padding. It stays there, since a thread
 * that an earlier tracer let go may still need it. */
#define NMT_BORROW_LANDING_BYTES 16

struct nmt_borrowed;

/* Stops the thread, or returns NULL with errno set: as ptrace() sets it; EAGAIN if it was busy
 * with a signal; EBUSY if job control has stopped it; ETIMEDOUT if it sleeps in the kernel
 * beyond the deadline. SIGCHLD must be blocked. */
struct nmt_borrowed *nmt_borrow_stop(pid_t tid, int64_t deadline_ns);

/* The same for one that the caller has seized, with PTRACE_O_TRACESYSGOOD, and has interrupted. */
struct nmt_borrowed *nmt_borrow_adopt(pid_t tid);

/* Lets the thread go on exactly as it was, or finish a call that has not returned. */
void nmt_borrow_release(struct nmt_borrowed *thread);

pid_t nmt_borrow_tid(const struct nmt_borrowed *thread);

struct nmt_stopping_point {
    uint64_t pc;
    long system_call; /* the one that it was in or had just left, or -1 */
    uint64_t arguments[2];
    bool was_waiting; /* in that call */
    bool in_restartable_sequence;
};

struct nmt_stopping_point nmt_borrow_point(const struct nmt_borrowed *thread);

/* Whether the test holds for where the thread will go on, now or after a signal handler. */
bool nmt_borrow_may_resume_at(const struct nmt_borrowed *thread,
                              bool (*test)(uint64_t pc, const void *context), const void *context);

/* Readies the thread for calls and holds back its signals. False, with errno, changes nothing. */
bool nmt_borrow_prepare(struct nmt_borrowed *thread, uint64_t landing);

struct nmt_system_call {
    long number;
    uint64_t arguments[4];
    bool has_returned;
    long result;
};

/* Runs before and after each system call, and may change its number and arguments. */
typedef void nmt_system_call_watcher(struct nmt_borrowed *thread, struct nmt_system_call *call,
                                     void *context);

struct nmt_remote_call {
    uint64_t function, arguments[6];
    uint64_t stack_top;               /* 0 for the thread's own stack, which may have little room */
    nmt_system_call_watcher *watcher; /* may be NULL */
    void *context;
    uint64_t result;
    int open_signal; /* one more that is not held back, or 0 */
};

/* False with errno ESRCH or ETIMEDOUT; then only nmt_borrow_release() may follow. */
bool nmt_borrow_call(struct nmt_borrowed *thread, struct nmt_remote_call *call,
                     int64_t deadline_ns);

bool nmt_borrow_read(const struct nmt_borrowed *thread, uint64_t address, void *bytes, size_t size);
bool nmt_borrow_write(const struct nmt_borrowed *thread, uint64_t address, const void *bytes,
                      size_t size);
/* The same for pages that the process itself may not write. */
bool nmt_borrow_write_code(const struct nmt_borrowed *thread, uint64_t address, const void *bytes,
                           size_t size);

#endif
