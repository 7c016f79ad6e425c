#include "leaks/threads.h"

#include "attach/process.h"
#include "base/compiler.h"
#include "os/linux/proc.h"
#include "report/files.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_LIMIT_NS     (2 * NMT_NS_PER_SECOND)
#define TRANSFER_LIMIT_NS (2 * NMT_NS_PER_SECOND)

enum { POLL_NS = 2000000, MOST_VECTOR_BYTES = 16384 };

/* /proc still shows the call that it has left. */
static bool is_stopped(pid_t tid)
{
    char line[1024] = "";
    nmt_read_small_file(NMT_PATH("/proc/%d/stat", tid), line, sizeof line - 1);
    return tolower(*nmt_stat_field(line, NMT_STAT_STATE)) == 't';
}

static pid_t find_transfer(pid_t pid, thread_list *listed)
{
    process_try_list_threads(pid, listed);
    NMT_EACH (tid, *listed) {
        if (process_thread_activity(*tid) == THREAD_TRANSFERRING && !is_stopped(*tid))
            return *tid;
    }
    return 0;
}

bool leak_threads_await_transfers(pid_t pid, struct nmt_error *error)
{
    const int64_t deadline_ns = nmt_clock_ns(CLOCK_MONOTONIC) + TRANSFER_LIMIT_NS;
    thread_list listed = {0};
    pid_t tid;
    while ((tid = find_transfer(pid, &listed)) != 0 && nmt_clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        usleep(POLL_NS / 1000);
    free(listed.at);
    return tid == 0 || nmt_fail(error,
                                "its thread %d stays blocked in a transfer, which a stop could cut "
                                "short; if it copes with short reads and writes, pass --force",
                                tid);
}

static bool has_ended(pid_t tid)
{
    return nmt_proc_live_thread(tid) != tid;
}

/* The end of a main thread is not announced while others live. */
int leak_await_stop(pid_t tid, int64_t deadline_ns)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (bool is_quiet = false;;) {
        siginfo_t info = {0};
        const int result =
            waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | __WALL | WNOHANG | WNOWAIT);
        if (result == 0 && info.si_pid != 0 && info.si_code == CLD_TRAPPED)
            return info.si_status;
        const bool is_gone = result != 0 || info.si_pid != 0 || (is_quiet && has_ended(tid));
        if (is_gone || nmt_clock_ns(CLOCK_MONOTONIC) > deadline_ns) {
            errno = is_gone ? ESRCH : ETIMEDOUT;
            return -1;
        }
        is_quiet = sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = POLL_NS}) < 0;
    }
}

bool leak_threads_have(const struct leak_threads *threads, pid_t tid)
{
    NMT_EACH (thread, threads->all) {
        if (thread->tid == tid)
            return true;
    }
    return false;
}

static bool seize(struct leak_threads *threads, pid_t tid, struct nmt_error *error)
{
    if (ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) == 0)
        return nmt_array_push(&threads->all, (struct leak_thread){.tid = tid, .name = "(ended)"}) ||
               nmt_fail(error, "there is not enough memory");
    if (errno == ESRCH || has_ended(tid))
        return true;
    threads->was_refused = true;
    return nmt_fail(error, "it may not be traced, or has a tracer already");
}

static bool read_vectors(struct leak_thread *thread)
{
    uint64_t words[MOST_VECTOR_BYTES / sizeof(uint64_t)];
    struct iovec set = {words, sizeof words};
    if (ptrace(PTRACE_GETREGSET, thread->tid, leak_vector_register_set, &set) != 0)
        return false;
    for (size_t i = 0; i < set.iov_len / sizeof *words; i++)
        if (words[i] != 0 && !nmt_array_push(&thread->vector_words, words[i]))
            return false;
    return true;
}

static bool hold(struct leak_threads *threads, struct leak_thread *thread, int64_t deadline_ns,
                 struct nmt_error *error)
{
    const int status = leak_await_stop(thread->tid, deadline_ns);
    if (status < 0)
        return errno == ESRCH ||
               nmt_fail(error, "its thread %d is stuck in the kernel", thread->tid);
    const bool is_event = status >> 8 == PTRACE_EVENT_STOP;
    thread->is_held = true;
    thread->signal = is_event ? 0 : status;
    thread->is_interrupted = is_event && (status & 0xff) == SIGTRAP;
    if (is_event && !thread->is_interrupted)
        threads->was_stopped = true;
    else
        leak_hide_interruption(thread->tid);
    return (leak_registers_read(thread->tid, &thread->registers) && read_vectors(thread)) ||
           nmt_fail(error, "the registers of its thread %d cannot be read: %m", thread->tid);
}

/* Seizing stops nobody, so a refusal leaves the process untouched. After a failure the others are
 * still awaited, since their system calls have been interrupted. */
static bool stop_new(struct leak_threads *threads, const thread_list *listed, int64_t deadline_ns,
                     struct nmt_error *error)
{
    const size_t first = threads->all.count;
    for (size_t i = 0; i < listed->count; i++) {
        const bool is_in_place = i < first && threads->all.at[i].tid == listed->at[i];
        if (!is_in_place && (first == 0 || !leak_threads_have(threads, listed->at[i])) &&
            !seize(threads, listed->at[i], error))
            return false;
    }
    for (size_t i = first; i < threads->all.count; i++)
        ptrace(PTRACE_INTERRUPT, threads->all.at[i].tid, NULL, NULL);
    bool are_held = true;
    for (size_t i = first; i < threads->all.count; i++)
        are_held &= hold(threads, &threads->all.at[i], deadline_ns, error);
    return are_held;
}

static void drop_ended(struct leak_threads *threads)
{
    size_t kept = 0;
    NMT_EACH (thread, threads->all) {
        if (thread->is_held)
            threads->all.at[kept++] = *thread;
    }
    threads->all.count = kept;
}

/* A thread that still runs may start another, and a list that changes as it is read can skip one.
 * So they are listed until two lists in a row bring nothing new. */
bool leak_threads_stop(struct leak_threads *threads, pid_t pid, struct nmt_error *error)
{
    const int64_t deadline_ns = nmt_clock_ns(CLOCK_MONOTONIC) + STOP_LIMIT_NS;
    thread_list listed = {0};
    bool is_well = true;
    for (int quiet_lists = 0; is_well && quiet_lists < 2;) {
        const size_t before = threads->all.count;
        process_try_list_threads(pid, &listed);
        is_well = stop_new(threads, &listed, deadline_ns, error);
        quiet_lists = threads->all.count == before ? quiet_lists + 1 : 0;
    }
    free(listed.at);
    drop_ended(threads);
    return is_well && (threads->all.count > 0 || nmt_fail(error, "it has ended"));
}

void leak_threads_release(struct leak_threads *threads)
{
    NMT_EACH (thread, threads->all) {
        if (thread->is_held)
            ptrace(PTRACE_DETACH, thread->tid, NULL, (long)thread->signal);
        thread->is_held = false;
    }
}

void leak_threads_free(struct leak_threads *threads)
{
    NMT_EACH (thread, threads->all)
        free(thread->vector_words.at);
    free(threads->all.at);
}
