/* A call returns to the landing code, which asks for getpid and then for sigreturn. We stop the
 * thread between the two, and restore it ourselves, which also keeps the rest of a timeout. No
 * breakpoint or fault is involved, since those would kill a thread with no tracer, and no system
 * call is cancelled, since a seccomp filter takes that for an unknown one. */
#include "attach/borrow.h"

#include "attach/thread_state.h"
#include "base/compiler.h"

#include <errno.h>
#include <linux/rseq.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>

// clang-format off
static const uint8_t landing_code[NMT_BORROW_LANDING_BYTES] = {
    0x48, 0x89, 0xc7,             /* mov %rax, %rdi: the result */
    0x48, 0x89, 0xdc,             /* mov %rbx, %rsp: the signal frame */
    0x6a, SYS_getpid, 0x58,       /* push $SYS_getpid; pop %rax */
    0x0f, 0x05,                   /* syscall */
    0x6a, SYS_rt_sigreturn, 0x58, /* push $SYS_rt_sigreturn; pop %rax */
    0x0f, 0x05,                   /* syscall */
};
// clang-format on

enum { AFTER_GETPID = 11 }; /* in the landing code */
enum { SYSCALL_STOP = SIGTRAP | 0x80, DIRECTION_FLAG = 1 << 10 };
enum { SEARCHED_STACKS = 4, SEARCHED_STACK_BYTES = 256 << 10 };

#define USER_SEGMENTS UINT64_C(0x002b000000000033) /* ss and cs, as a signal frame holds them */

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
/* The kernel resets the handler of a fault that is blocked. */
#define NEVER_HELD_BACK                                                                            \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |          \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

struct nmt_borrowed {
    pid_t tid;
    enum { UNTOUCHED, RETURNED, IN_CALL } progress;
    uint64_t landing, frame;
    struct nmt_thread_state saved;
};

/* The status of the next stop, or -1. */
static int await_stop(pid_t tid, int64_t deadline_ns)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (;;) {
        int status;
        pid_t changed = waitpid(tid, &status, __WALL | WNOHANG);
        if (changed > 0 && WIFSTOPPED(status))
            return status;
        int64_t left_ns = deadline_ns - nmt_borrow_now_ns();
        errno = changed != 0 ? ESRCH : ETIMEDOUT;
        if (changed != 0 || left_ns <= 0)
            return -1;
        sigtimedwait(&child, NULL,
                     &(struct timespec){left_ns / NMT_NS_PER_SECOND, left_ns % NMT_NS_PER_SECOND});
    }
}

static bool is_event_stop(int status)
{
    return status >> 16 == PTRACE_EVENT_STOP;
}

/* The signal that the thread was about to take, or 0. */
static long signal_of(int status)
{
    return is_event_stop(status) || WSTOPSIG(status) == SYSCALL_STOP ? 0 : WSTOPSIG(status);
}

struct nmt_borrowed *nmt_borrow_adopt(pid_t tid)
{
    struct nmt_borrowed *thread = calloc(1, sizeof *thread);
    if (thread == NULL || ptrace(PTRACE_GETREGS, tid, NULL, &thread->saved.registers) != 0) {
        free(thread);
        return NULL;
    }
    thread->tid = tid;
    return thread;
}

struct nmt_borrowed *nmt_borrow_stop(pid_t tid, int64_t deadline_ns)
{
    /* One that did not stop in time is still ours, and can only be interrupted. */
    const int refusal = ptrace(PTRACE_SEIZE, tid, NULL, PTRACE_O_TRACESYSGOOD) != 0 ? errno : 0;
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 && refusal != 0) {
        errno = refusal;
        return NULL;
    }
    int status = await_stop(tid, deadline_ns);
    struct user_regs_struct registers;
    if (status < 0 || ptrace(PTRACE_GETREGS, tid, NULL, &registers) != 0)
        return NULL;
    bool by_job_control = is_event_stop(status) && WSTOPSIG(status) != SIGTRAP;
    if (!by_job_control && nmt_hide_interruption(&registers))
        ptrace(PTRACE_SETREGS, tid, NULL, &registers);

    struct nmt_borrowed *thread =
        is_event_stop(status) && !by_job_control ? nmt_borrow_adopt(tid) : NULL;
    if (thread == NULL) {
        ptrace(PTRACE_DETACH, tid, NULL, signal_of(status));
        errno = by_job_control ? EBUSY : EAGAIN;
    }
    return thread;
}

pid_t nmt_borrow_tid(const struct nmt_borrowed *thread)
{
    return thread->tid;
}

bool nmt_borrow_read(const struct nmt_borrowed *thread, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    return process_vm_readv(thread->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool nmt_borrow_write(const struct nmt_borrowed *thread, uint64_t address, const void *bytes,
                      size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    return process_vm_writev(thread->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* The kernel aborts such a sequence only if the thread next resumes inside it. */
static bool is_in_restartable_sequence(const struct nmt_borrowed *thread)
{
    enum { GET_RSEQ_CONFIGURATION = 0x420f }; /* glibc's headers have these from 2.35 */
    struct {
        uint64_t rseq_abi_pointer;
    } area;
    uint64_t current;
    struct rseq_cs sequence;
    return ptrace((int)GET_RSEQ_CONFIGURATION, thread->tid, sizeof area, &area) > 0 &&
           nmt_borrow_read(thread, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &current,
                           sizeof current) &&
           nmt_borrow_read(thread, current, &sequence, sizeof sequence) &&
           thread->saved.registers.rip - sequence.start_ip < sequence.post_commit_offset;
}

struct nmt_stopping_point nmt_borrow_point(const struct nmt_borrowed *thread)
{
    const struct user_regs_struct *registers = &thread->saved.registers;
    return (struct nmt_stopping_point){
        .pc = registers->rip,
        .system_call = (long)registers->orig_rax < 0 ? -1 : (long)registers->orig_rax,
        .arguments = {registers->rdi, registers->rsi},
        .was_waiting = nmt_is_interrupted(registers),
        .in_restartable_sequence = is_in_restartable_sequence(thread),
    };
}

/* What is shorter than a word takes one write, which touches no page that it need not. */
bool nmt_borrow_write_code(const struct nmt_borrowed *thread, uint64_t address, const void *bytes,
                           size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        long word;
        part = NMT_MIN(size - done, sizeof word);
        uint64_t start = address + done, page = start & -(uint64_t)PAGE_SIZE;
        uint64_t at = NMT_MAX(start + part - sizeof word, page);
        if (!nmt_borrow_read(thread, at, &word, sizeof word))
            return false;
        memcpy((char *)&word + (start - at), (const char *)bytes + done, part);
        if (ptrace(PTRACE_POKETEXT, thread->tid, at, word) != 0)
            return false;
    }
    return true;
}

/* Signal frames are found by their look, since the stack may not unwind. One on an alternate stack
 * leads on to the stack that it interrupted. */
bool nmt_borrow_may_resume_at(const struct nmt_borrowed *thread,
                              bool (*test)(uint64_t pc, const void *context), const void *context)
{
    static uint64_t words[SEARCHED_STACK_BYTES / sizeof(uint64_t)];
    uint64_t next = thread->saved.registers.rsp;
    for (int stacks = 0; next != 0 && stacks < SEARCHED_STACKS; stacks++) {
        const uint64_t start = next & -sizeof *words;
        struct iovec here = {words, sizeof words}, there = {(void *)start, sizeof words};
        const size_t bytes =
            (size_t)NMT_MAX(process_vm_readv(thread->tid, &here, 1, &there, 1, 0), 0);
        next = 0;
        for (size_t at = REG_CSGSFS; at < bytes / sizeof *words; at++) {
            const uint64_t *registers = words + at - REG_CSGSFS;
            if (registers[REG_CSGSFS] != USER_SEGMENTS)
                continue;
            if (test(registers[REG_RIP], context))
                return true;
            if (next == 0 && registers[REG_RSP] - start >= bytes)
                next = registers[REG_RSP];
        }
    }
    return test(thread->saved.registers.rip, context);
}

bool nmt_borrow_prepare(struct nmt_borrowed *thread, uint64_t landing)
{
    if (!nmt_thread_state_get(thread->tid, &thread->saved))
        return false;
    struct nmt_signal_frame frame;
    nmt_signal_frame_build(&thread->saved, &frame);
    thread->frame = frame.address;
    thread->landing = landing;
    return nmt_borrow_write(thread, frame.address, frame.bytes, frame.size) &&
           nmt_borrow_write(thread, frame.address - sizeof landing, &landing, sizeof landing) &&
           nmt_borrow_write_code(thread, landing, landing_code, sizeof landing_code);
}

/* The registers come first: from then on, the signal frame will undo the rest. */
static bool start_call(struct nmt_borrowed *thread, const struct nmt_remote_call *call)
{
    struct user_regs_struct registers = thread->saved.registers;
    registers.rip = call->function;
    registers.rsp = (call->stack_top ? call->stack_top : thread->frame) - sizeof thread->landing;
    registers.rbx = thread->frame;
    registers.rdi = call->arguments[0];
    registers.rsi = call->arguments[1];
    registers.rdx = call->arguments[2];
    registers.rcx = call->arguments[3];
    registers.r8 = call->arguments[4];
    registers.r9 = call->arguments[5];
    registers.rax = 0;
    registers.orig_rax = (uint64_t)-1;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    const uint64_t open = call->open_signal != 0 ? SIGNAL_BIT(call->open_signal) : 0;
    uint64_t blocked = thread->saved.blocked_signals | ~(NEVER_HELD_BACK | open);
    if (!nmt_borrow_write(thread, registers.rsp, &thread->landing, sizeof thread->landing) ||
        ptrace(PTRACE_SETREGS, thread->tid, NULL, &registers) != 0)
        return false;
    thread->progress = IN_CALL;
    return ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof blocked, &blocked) == 0;
}

static void show_system_call(struct nmt_borrowed *thread, const struct nmt_remote_call *call,
                             struct user_regs_struct *registers, bool has_returned)
{
    struct nmt_system_call shown = {
        (long)registers->orig_rax,
        {registers->rdi, registers->rsi, registers->rdx, registers->r10},
        has_returned,
        (long)registers->rax};
    call->watcher(thread, &shown, call->context);
    registers->orig_rax = (uint64_t)shown.number;
    registers->rdi = shown.arguments[0];
    registers->rsi = shown.arguments[1];
    registers->rdx = shown.arguments[2];
    registers->r10 = shown.arguments[3];
    ptrace(PTRACE_SETREGS, thread->tid, NULL, registers);
}

bool nmt_borrow_call(struct nmt_borrowed *thread, struct nmt_remote_call *call, int64_t deadline_ns)
{
    if (!start_call(thread, call))
        return false;
    bool has_returned = true; /* from the last system call: stops come before and after each */
    for (long signal = 0;;) {
        struct user_regs_struct registers;
        ptrace(PTRACE_SYSCALL, thread->tid, NULL, signal);
        int status = await_stop(thread->tid, deadline_ns);
        if (status < 0 || ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers) != 0)
            return false;
        signal = signal_of(status);
        if (WSTOPSIG(status) != SYSCALL_STOP)
            continue;
        has_returned = !has_returned;
        if (has_returned && registers.rip == thread->landing + AFTER_GETPID) {
            thread->progress = RETURNED;
            call->result = registers.rdi;
            return true;
        }
        if (call->watcher != NULL)
            show_system_call(thread, call, &registers, has_returned);
    }
}

/* Takes the thread, whether stopped or running, to a new stop. Returns its status, or -1. */
static int stop_again(pid_t tid)
{
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    ptrace(PTRACE_CONT, tid, NULL, NULL);
    return await_stop(tid, nmt_borrow_now_ns() + 10 * NMT_NS_PER_SECOND);
}

/* The thread is whole after each step. The last hands an interrupted system call back to the
 * kernel, where it decides between a restart and EINTR by the signals that have come meanwhile. */
static int restore(struct nmt_borrowed *thread)
{
    struct user_regs_struct self_restarting = nmt_self_restarting(thread->saved.registers);
    if (!nmt_thread_state_set(thread->tid, &thread->saved))
        return -1; /* sigreturn will do it */
    ptrace(PTRACE_SETREGS, thread->tid, NULL, &self_restarting);
    int status = stop_again(thread->tid);
    ptrace(PTRACE_SETREGS, thread->tid, NULL, &thread->saved.registers);
    return status;
}

void nmt_borrow_release(struct nmt_borrowed *thread)
{
    int saved_errno = errno, status = -1;
    if (thread->progress == RETURNED)
        status = restore(thread);
    if (thread->progress == IN_CALL) {
        ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
        status = await_stop(thread->tid, nmt_borrow_now_ns() + NMT_NS_PER_SECOND);
    }
    ptrace(PTRACE_DETACH, thread->tid, NULL, status < 0 ? 0 : signal_of(status));
    free(thread);
    errno = saved_errno;
}
