/* All that a thread can observe of its own state, as ptrace gives it and as sigreturn takes it. */
#ifndef NMT_CLI_ATTACH_THREAD_STATE_H
#define NMT_CLI_ATTACH_THREAD_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define NMT_XSAVE_MAX_BYTES 16384

struct nmt_thread_state {
    struct user_regs_struct registers;
    uint64_t blocked_signals;
    size_t xsave_bytes;
    uint8_t xsave[NMT_XSAVE_MAX_BYTES];
};

/* These two cover all but the general registers. */
bool nmt_thread_state_get(pid_t tid, struct nmt_thread_state *state);
bool nmt_thread_state_set(pid_t tid, struct nmt_thread_state *state);

/* Whether the stop cut a system call short, which the kernel will restart. */
bool nmt_is_interrupted(const struct user_regs_struct *registers);

/* Some calls, such as epoll_wait(), fail with EINTR after any stop. Has them restarted like the
 * rest, unless a signal handler runs first. True if that changed the registers. */
bool nmt_hide_interruption(struct user_regs_struct *registers);

/* Registers that resume the thread with no help from the kernel's restart logic. */
struct user_regs_struct nmt_self_restarting(struct user_regs_struct registers);

struct nmt_signal_frame {
    uint64_t address; /* below the thread's red zone; the rsp with which to call sigreturn */
    size_t size;
    uint8_t bytes[NMT_XSAVE_MAX_BYTES + 2048];
};

void nmt_signal_frame_build(const struct nmt_thread_state *state, struct nmt_signal_frame *frame);

#endif
