/* Builds a seccomp filter, installs it, and allocates under it from many stacks. The filter kills
 * on every call that glibc's malloc does not need, as sshd's does, unless a step says otherwise. */
#include "program.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

#ifndef __GLIBC__
#define mallopt(...) 1
#endif

#define ALLOW(...) allow((const int[]){__VA_ARGS__}, COUNT_OF(((const int[]){__VA_ARGS__})))

static struct sock_filter rules[256];
static struct sock_fprog filter = {.filter = rules};
static unsigned otherwise = SECCOMP_RET_KILL_PROCESS;

static void add(unsigned short code, unsigned value, unsigned char skip_if_false)
{
    CHECK(filter.len < COUNT_OF(rules));
    rules[filter.len++] = (struct sock_filter){.code = code, .k = value, .jf = skip_if_false};
}

/* Skips the next rules unless the word at that offset of seccomp_data has the value. */
static void expect(size_t offset, unsigned value, unsigned char skipped)
{
    add(BPF_LD | BPF_W | BPF_ABS, (unsigned)offset, 0);
    add(BPF_JMP | BPF_JEQ | BPF_K, value, skipped);
}

static void answer(int call, unsigned action)
{
    expect(offsetof(struct seccomp_data, nr), (unsigned)call, 1);
    add(BPF_RET | BPF_K, action, 0);
}

static void allow(const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        answer(calls[i], SECCOMP_RET_ALLOW);
}

/* Compares the low half of the argument, on a little-endian CPU. */
static void allow_with(int call, size_t argument, unsigned value)
{
    expect(offsetof(struct seccomp_data, nr), (unsigned)call, 3);
    expect(offsetof(struct seccomp_data, args) + 8 * argument, value, 1);
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
}

static void allow_malloc(void)
{
    ALLOW(SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_getrandom, SYS_exit_group);
}

/* By their numbers alone, these calls would seem to be allowed. */
static void allow_by_arguments(void)
{
    ALLOW(SYS_brk, SYS_munmap, SYS_getrandom, SYS_exit_group);
    allow_with(SYS_mmap, 3, ANON);
    allow_with(SYS_mremap, 3, MREMAP_MAYMOVE);
    allow_with(SYS_mprotect, 2, PROT_NONE);
    allow_with(SYS_madvise, 2, MADV_DONTNEED);
    allow_with(SYS_prctl, 0, PR_SET_NAME);
    allow_with(SYS_rt_sigprocmask, 0, SIG_UNBLOCK);
}

static void allow_pipes(void)
{
    ALLOW(SYS_read, SYS_write);
}

static void allow_fork(void)
{
    ALLOW(SYS_clone, SYS_set_robust_list, SYS_wait4, SYS_rt_sigprocmask);
}

/* What the dynamic loader needs. */
static void allow_exec(void)
{
    ALLOW(SYS_execve, SYS_openat, SYS_read, SYS_pread64, SYS_close, SYS_fstat, SYS_newfstatat,
          SYS_faccessat, SYS_mprotect, SYS_set_tid_address, SYS_set_robust_list, SYS_rseq,
          SYS_prlimit64, SYS_uname);
#ifdef __x86_64__
    ALLOW(SYS_access, SYS_arch_prctl);
#endif
}

/* Like a container's: all is allowed but a few calls that no tracker needs. */
static void allow_most(void)
{
    answer(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
    answer(SYS_mount, SECCOMP_RET_ERRNO | EPERM);
    otherwise = SECCOMP_RET_ALLOW;
}

static void on_trap(int number)
{
    _exit(number);
}

static void trap(void)
{
    CHECK(signal(SIGSYS, on_trap) != SIG_ERR);
    otherwise = SECCOMP_RET_TRAP;
}

static pid_t pid; /* getpid() is forbidden later */

static struct sock_fprog *finished_filter(void)
{
    pid = getpid();
    allow_tracing();
    add(BPF_RET | BPF_K, otherwise, 0);
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    return &filter;
}

static void install_by_prctl(void)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, finished_filter()) == 0);
}

static void install_by_raw_prctl(void)
{
    REQUIRE(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, finished_filter()) == 0);
}

static void install_by_seccomp(void)
{
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, finished_filter()) == 0);
}

/* Adds a filter that allows everything. The earlier one still holds. */
static void install_second(void)
{
    filter.len = 0;
    add(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) == 0);
}

static void allow_second(void)
{
    ALLOW(SYS_seccomp);
}

static SITE void hold(void)
{
    leak(500);
}

static void work(void)
{
    for (unsigned long bits = 0; bits < 50000; bits++) {
        by_path(bits, 16, churn);
        hold();
    }
}

static int started[2], filtered[2];

static void *work_when_filtered(void *unused)
{
    char byte;
    CHECK(write(started[1], "", 1) == 1 && read(filtered[0], &byte, 1) == 1);
    work();
    exit(0);
    return unused;
}

/* The thread that works never asked for a filter. */
static void work_under_tsync(void)
{
    char byte;
    CHECK(mallopt(M_ARENA_MAX, 1) && pipe(started) == 0 && pipe(filtered) == 0);
    start_thread(work_when_filtered, NULL);
    CHECK(read(started[0], &byte, 1) == 1);
    unsigned flags = SECCOMP_FILTER_FLAG_TSYNC;
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, finished_filter()) == 0);
    CHECK(write(filtered[1], "", 1) == 1);
    CHECK(read(started[0], &byte, 1) == 1); /* until the thread ends the process */
}

/* Strict mode allows only read, write and exit, so the heap must be there beforehand. */
static void work_in_strict_mode(void)
{
    CHECK(mallopt(M_TOP_PAD, 64 << 20) && mallopt(M_TRIM_THRESHOLD, 128 << 20));
    for (int i = 0; i < 4; i++)
        keep();
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    work();
    syscall(SYS_exit, 0);
}

/* The child performs the remaining steps. */
static void go_on_in_child(void)
{
    int status;
    pid_t child = checked_fork();
    if (child == 0)
        return;
    CHECK(waitpid(child, &status, 0) == child);
    exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void forbid_locks(void)
{
    answer(SYS_flock, SECCOMP_RET_KILL_PROCESS);
    otherwise = SECCOMP_RET_ALLOW;
}

static void run_shell(void)
{
    CHECK(system("true") == 0 && pclose(popen("true", "r")) == 0);
}

static void *enter_strict_mode(void *unused)
{
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    syscall(SYS_exit, 0);
    return unused;
}

static void restrict_a_thread(void)
{
    CHECK(pthread_join(start_thread(enter_strict_mode, NULL), NULL) == 0);
}

static int restrict_and_exit(void *unused)
{
    (void)unused;
    install_by_prctl();
    pid = 0;
    _exit(0);
}

static void restrict_a_vfork_child(void)
{
    static _Alignas(16) char stack[65536];
    ALLOW(SYS_exit_group);
    wait_ok(clone(restrict_and_exit, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL));
}

static void wait_under_filter(void)
{
    say(pid ?: getpid());
    wait_for_byte();
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"allow-malloc", allow_malloc},
        {"allow-by-arguments", allow_by_arguments},
        {"allow-pipes", allow_pipes},
        {"allow-fork", allow_fork},
        {"allow-exec", allow_exec},
        {"allow-second", allow_second},
        {"allow-most", allow_most},
        {"trap", trap},
        {"prctl", install_by_prctl},
        {"SYS_prctl", install_by_raw_prctl},
        {"SYS_seccomp", install_by_seccomp},
        {"second", install_second},
        {"work", work},
        {"tsync", work_under_tsync},
        {"strict", work_in_strict_mode},
        {"forbid-locks", forbid_locks},
        {"shell", run_shell},
        {"strict-thread", restrict_a_thread},
        {"strict-vfork", restrict_a_vfork_child},
        {"fork", go_on_in_child},
        {"wait", wait_under_filter},
    };
    /* A command to become may follow "exec". */
    int count = 1;
    while (count < argc && strcmp(argv[count], "exec") != 0)
        count++;
    perform(steps, COUNT_OF(steps), count, argv);
    return count < argc ? execvp(argv[count + 1], argv + count + 1) : 0;
}
