#include "attach/thread_state.h"

#include "base/compiler.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>

/* The kernel's own error numbers, which only a tracer sees. */
enum { ERESTARTSYS = 512, ERESTARTNOINTR, ERESTARTNOHAND, ERESTART_RESTARTBLOCK = 516 };

enum {
    RED_ZONE_BYTES = 128,
    SYSCALL_BYTES = 2,
    XSAVE_ALIGNMENT = 64,
    XSAVE_SOFTWARE_OFFSET = 464,
    XSAVE_HEADER_OFFSET = 512,
    XSAVE_MIN_BYTES = 576,
    XSAVE_LEGACY_FEATURES = 3,
    CPUID_XSAVE = 0xd,
};

bool nmt_thread_state_get(pid_t tid, struct nmt_thread_state *state)
{
    struct iovec xsave = {state->xsave, sizeof state->xsave};
    if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &xsave) != 0)
        return false;
    state->xsave_bytes = xsave.iov_len;
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &state->blocked_signals) == 0;
}

bool nmt_thread_state_set(pid_t tid, struct nmt_thread_state *state)
{
    struct iovec xsave = {state->xsave, state->xsave_bytes};
    return ptrace(PTRACE_SETREGSET, tid, NT_X86_XSTATE, &xsave) == 0 &&
           ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &state->blocked_signals) == 0;
}

bool nmt_is_interrupted(const struct user_regs_struct *registers)
{
    long error = -(long)registers->rax;
    return (long)registers->orig_rax >= 0 &&
           (error == ERESTARTSYS || error == ERESTARTNOINTR || error == ERESTARTNOHAND ||
            error == ERESTART_RESTARTBLOCK);
}

bool nmt_hide_interruption(struct user_regs_struct *registers)
{
    long call = (long)registers->orig_rax;
    /* close() has released its descriptor even when it fails. */
    if (call < 0 || call == SYS_close || (long)registers->rax != -EINTR)
        return false;
    registers->rax = (uint64_t)-ERESTARTNOHAND;
    return true;
}

/* sigreturn makes the kernel forget how much of a timeout is left, so the call starts afresh. */
struct user_regs_struct nmt_self_restarting(struct user_regs_struct registers)
{
    if (nmt_is_interrupted(&registers)) {
        registers.rax = registers.orig_rax;
        registers.rip -= SYSCALL_BYTES;
    }
    registers.orig_rax = (uint64_t)-1;
    return registers;
}

/* sigreturn rejects an area that is larger than the thread's own, which may leave out AMX. */
static uint32_t xsave_bytes_for(uint64_t features)
{
    uint32_t bytes = XSAVE_MIN_BYTES;
    for (unsigned feature = 2; feature < 64; feature++) {
        unsigned size = 0, offset = 0, unused;
        if (features >> feature & 1)
            __cpuid_count(CPUID_XSAVE, feature, size, offset, unused, unused);
        bytes = NMT_MAX(bytes, offset + size);
    }
    return bytes;
}

/* Returns the bytes written. */
static size_t write_xsave(const struct nmt_thread_state *state, uint8_t *area)
{
    struct _fpx_sw_bytes software = {.magic1 = FP_XSTATE_MAGIC1};
    memcpy(&software.xstate_bv, state->xsave + XSAVE_HEADER_OFFSET, sizeof software.xstate_bv);
    software.xstate_bv |= XSAVE_LEGACY_FEATURES;
    software.xstate_size = NMT_MIN(xsave_bytes_for(software.xstate_bv), state->xsave_bytes);
    software.extended_size = software.xstate_size + FP_XSTATE_MAGIC2_SIZE;

    memcpy(area, state->xsave, software.xstate_size);
    memcpy(area + XSAVE_SOFTWARE_OFFSET, &software, sizeof software);
    memcpy(area + software.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
    return software.extended_size;
}

void nmt_signal_frame_build(const struct nmt_thread_state *state, struct nmt_signal_frame *frame)
{
    size_t xsave_offset = NMT_ROUND_UP(sizeof(ucontext_t), XSAVE_ALIGNMENT);
    frame->size = xsave_offset + write_xsave(state, frame->bytes + xsave_offset);
    frame->address = (state->registers.rsp - RED_ZONE_BYTES - frame->size) & -XSAVE_ALIGNMENT;

    struct user_regs_struct r = nmt_self_restarting(state->registers);
    const uint64_t in_gregs_order[] = {r.r8,
                                       r.r9,
                                       r.r10,
                                       r.r11,
                                       r.r12,
                                       r.r13,
                                       r.r14,
                                       r.r15,
                                       r.rdi,
                                       r.rsi,
                                       r.rbp,
                                       r.rbx,
                                       r.rdx,
                                       r.rax,
                                       r.rcx,
                                       r.rsp,
                                       r.rip,
                                       r.eflags,
                                       r.cs | r.ss << 48};
    ucontext_t context = {
        /* Invalid, so that sigreturn leaves the alternate stack as it is. */
        .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
        .uc_mcontext.fpregs = (fpregset_t)(frame->address + xsave_offset),
    };
    memcpy(context.uc_mcontext.gregs, in_gregs_order, sizeof in_gregs_order);
    memcpy(&context.uc_sigmask, &state->blocked_signals, sizeof state->blocked_signals);
    memset(frame->bytes, 0, xsave_offset);
    memcpy(frame->bytes, &context, sizeof context);
}
