/* A filter jumps only forwards, so one pass for each system call finds every verdict that it can
 * reach. The pass knows the call's number and CPU, and takes both branches on anything else. */
#include "attach/filters.h"

#include "os/linux/constants.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/ptrace.h>

enum { SYSTEM_CALLS = 512 }; /* x32's begin here */

/* The accumulator before an instruction: one of these, or its value. */
enum { UNREACHED = -1, UNKNOWN = -2 };

static void reach(int64_t *before, int64_t accumulator)
{
    *before = *before == UNREACHED || *before == accumulator ? accumulator : UNKNOWN;
}

static bool is_harmless(struct sock_filter ret)
{
    const uint32_t action = ret.k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(ret.code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
            action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
            action == SECCOMP_RET_USER_NOTIF);
}

static int64_t loaded_by(struct sock_filter load, uint32_t number)
{
    if (load.code == (BPF_LD | BPF_W | BPF_ABS) && load.k == offsetof(struct seccomp_data, nr))
        return number;
    if (load.code == (BPF_LD | BPF_W | BPF_ABS) && load.k == offsetof(struct seccomp_data, arch))
        return AUDIT_ARCH_X86_64;
    return UNKNOWN;
}

static bool holds(struct sock_filter jump, uint32_t accumulator)
{
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ:
        return accumulator == jump.k;
    case BPF_JGT:
        return accumulator > jump.k;
    case BPF_JGE:
        return accumulator >= jump.k;
    default:
        return (accumulator & jump.k) != 0;
    }
}

/* The kernel has checked that every path ends in a return. */
static bool may_kill(const struct sock_filter *program, size_t length, uint32_t number)
{
    static int64_t before[BPF_MAXINSNS];
    for (size_t i = 0; i < length; i++)
        before[i] = i == 0 ? UNKNOWN : UNREACHED;
    for (size_t i = 0; i < length; i++) {
        const struct sock_filter step = program[i];
        int64_t accumulator = before[i], *next = &before[i + 1];
        if (accumulator == UNREACHED)
            continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            if (!is_harmless(step))
                return true;
        } else if (BPF_CLASS(step.code) != BPF_JMP) {
            reach(next, loaded_by(step, number));
        } else if (BPF_OP(step.code) == BPF_JA) {
            reach(next + step.k, accumulator);
        } else if (accumulator != UNKNOWN && BPF_SRC(step.code) == BPF_K) {
            reach(next + (holds(step, (uint32_t)accumulator) ? step.jt : step.jf), accumulator);
        } else {
            reach(next + step.jt, accumulator);
            reach(next + step.jf, accumulator);
        }
    }
    return false;
}

enum filters_verdict filters_judge(pid_t tid)
{
    static struct sock_filter program[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
        if (length < 0)
            return errno == ENOENT ? FILTERS_HARMLESS : FILTERS_UNREADABLE;
        for (uint32_t number = 0; number < SYSTEM_CALLS; number++)
            if (may_kill(program, (size_t)length, number))
                return FILTERS_MAY_KILL;
    }
}
