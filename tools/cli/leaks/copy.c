#include "leaks/copy.h"

#include "attach/borrow.h"
#include "attach/filters.h"
#include "attach/process.h"
#include "leaks/headroom.h"
#include "os/linux/constants.h"

#include <sched.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#define STEP_LIMIT_NS (10 * NMT_NS_PER_SECOND)
#define FORK_LIMIT_NS (120 * NMT_NS_PER_SECOND) /* a terabyte takes several seconds */

enum { SYSCALL_STOP = SIGTRAP | 0x80 };

#define TEXT_OF_(number)  #number
#define TEXT_OF(number)   TEXT_OF_(number)
#define LOAD(value, to)   "mov $" TEXT_OF(value) ", %" to "\n"
#define SYSTEM_CALL(name) LOAD(SYS_##name, "eax") "syscall\n"

/* A function for the lender. The new thread and the copy use no stack and no thread-local storage,
 * and take no signal. The lender gets its own mask back with the rest of its state. */
// clang-format off
__asm__(".pushsection .rodata\n"
        "copy_code:\n"
        LOAD(SIG_BLOCK, "edi")
        "lea all_signals(%rip), %rsi\n"
        "xor %edx, %edx\n"
        "mov $8, %r10d\n"
        SYSTEM_CALL(rt_sigprocmask)
        LOAD((CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |
              CLONE_PTRACE), "edi")
        "xor %esi, %esi\n"
        SYSTEM_CALL(clone)
        "test %eax, %eax\n"
        "jz 1f\n"
        "ret\n"

        /* The new thread. It gives up the descriptors, without closing them for the process. */
        "1: xor %esp, %esp\n"
        "xor %edi, %edi\n"
        "mov $-1, %esi\n"
        "mov $2, %edx\n" /* CLOSE_RANGE_UNSHARE */
        SYSTEM_CALL(close_range)
        "test %eax, %eax\n"
        "jnz 2f\n"
        "xor %esi, %esi\n"
        SYSTEM_CALL(clone)
        "test %eax, %eax\n"
        "jle 2f\n"
        "mov %eax, %edi\n"
        LOAD(__WALL, "edx")
        "xor %r10d, %r10d\n"
        LOAD(SYS_wait4, "eax")
        "last_call: syscall\n"

        /* Both the thread and the copy end here. */
        "2: xor %edi, %edi\n"
        SYSTEM_CALL(exit)
        "all_signals: .quad -1\n"
        "copy_code_end:\n"
        ".popsection\n");
// clang-format on
extern const char copy_code[] __attribute__((visibility("hidden"))),
    last_call[] __attribute__((visibility("hidden"))),
    copy_code_end[] __attribute__((visibility("hidden")));

static size_t code_bytes(void)
{
    return (uintptr_t)copy_code_end - (uintptr_t)copy_code;
}

/* The landing follows the code, and so lies where `nmt attach` puts it. */
uint64_t leak_copy_code_address(const struct image *image)
{
    return image_code_padding(image, code_bytes() + NMT_BORROW_LANDING_BYTES);
}

/* Filters that cannot be read are trusted only if nmt runs under as many, as in one container. */
const char *leak_copy_obstacle(pid_t tid)
{
    const enum filters_verdict verdict = filters_judge(tid);
    if (process_is_in_strict_mode(tid) || verdict == FILTERS_MAY_KILL ||
        (verdict == FILTERS_UNREADABLE && process_has_more_filters(tid)))
        return "it has a seccomp filter, which might kill it for a fork";
    return process_has_shadow_stack(tid) ? "it has a shadow stack, which forbids calls from outside"
                                         : NULL;
}

/* What clone() returned is its number in the process's own PID namespace. */
static pid_t find_new_thread(pid_t pid, const struct leak_threads *threads)
{
    thread_list listed = {0};
    process_try_list_threads(pid, &listed);
    pid_t found = 0;
    for (size_t i = listed.count; found == 0 && i-- > 0;)
        found = leak_threads_have(threads, listed.at[i]) ? 0 : listed.at[i];
    free(listed.at);
    return found;
}

static pid_t follow_fork(pid_t parent)
{
    const long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD; /* the copy inherits them */
    int status = leak_await_stop(parent, nmt_borrow_now_ns() + STEP_LIMIT_NS);
    if (status < 0 || ptrace(PTRACE_SETOPTIONS, parent, NULL, options) != 0)
        return 0;
    while (status >> 8 == PTRACE_EVENT_STOP && ptrace(PTRACE_CONT, parent, NULL, NULL) == 0)
        status = leak_await_stop(parent, nmt_borrow_now_ns() + FORK_LIMIT_NS);
    unsigned long child = 0;
    if (status >> 8 == PTRACE_EVENT_CLONE)
        ptrace(PTRACE_GETEVENTMSG, parent, NULL, &child);
    ptrace(PTRACE_DETACH, parent, NULL, status == SIGSTOP ? (long)SIGSTOP : 0L);
    return (pid_t)child;
}

bool leak_copy_make(struct leak_copy *copy, pid_t pid, struct leak_threads *threads,
                    struct leak_thread *lender, uint64_t code_address)
{
    struct nmt_remote_call call = {.function = code_address};
    *copy = (struct leak_copy){.lender = nmt_borrow_adopt(lender->tid), .code = code_address};
    if (copy->lender == NULL)
        return false;
    lender->is_held = false;
    if (nmt_borrow_point(copy->lender).in_restartable_sequence ||
        !nmt_borrow_prepare(copy->lender, code_address + code_bytes()) ||
        !nmt_borrow_write_code(copy->lender, code_address, copy_code, code_bytes()) ||
        !nmt_borrow_call(copy->lender, &call, nmt_borrow_now_ns() + STEP_LIMIT_NS) ||
        (int64_t)call.result < 0)
        return false;
    const pid_t parent = find_new_thread(pid, threads);
    copy->pid = parent != 0 ? follow_fork(parent) : 0;
    if (copy->pid != 0)
        leak_set_oom_score(copy->pid, LEAK_FIRST_OOM_SCORE);
    return copy->pid != 0;
}

/* The instruction that makes the call is followed by the exit, so nmt may die at any step. The
 * stops are before and after the call, unless job control adds one. */
void leak_copy_unmap(const struct leak_copy *copy, struct nmt_range range)
{
    const int64_t deadline_ns = nmt_borrow_now_ns() + STEP_LIMIT_NS;
    struct user_regs_struct registers;
    if (leak_await_stop(copy->pid, deadline_ns) < 0 ||
        ptrace(PTRACE_GETREGS, copy->pid, NULL, &registers) != 0)
        return;
    registers.rip = copy->code + ((uintptr_t)last_call - (uintptr_t)copy_code);
    registers.rax = SYS_munmap;
    registers.rdi = range.start;
    registers.rsi = range.end - range.start;
    ptrace(PTRACE_SETREGS, copy->pid, NULL, &registers);
    for (int stops = 0, status = 0; stops < 2 && status >= 0; stops += status == SYSCALL_STOP) {
        ptrace(PTRACE_SYSCALL, copy->pid, NULL, NULL);
        status = leak_await_stop(copy->pid, deadline_ns);
    }
}

void leak_copy_release_lender(struct leak_copy *copy)
{
    if (copy->lender != NULL)
        nmt_borrow_release(copy->lender);
    copy->lender = NULL;
}

void leak_copy_end(struct leak_copy *copy)
{
    if (copy->pid != 0 && leak_await_stop(copy->pid, nmt_borrow_now_ns() + STEP_LIMIT_NS) >= 0)
        ptrace(PTRACE_DETACH, copy->pid, NULL, NULL);
    copy->pid = 0;
}
