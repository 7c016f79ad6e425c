/* Holds a little memory, and forks or ends in one of many ways. */
#include "program.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static SITE void grow(void)
{
    leak(5000000);
}

/* The child never allocates, like the master of nginx. */
static void fork_idle_child(void)
{
    if (checked_fork() == 0)
        stay();
}

static void fork_idle_grandchild(void)
{
    pid_t child = checked_fork();
    if (child == 0) {
        fork_idle_child();
        _exit(0);
    }
    wait_ok(child);
}

static void *outlive_main(void *main_thread)
{
    CHECK(pthread_join((pthread_t)main_thread, NULL) == 0);
    grow();
    wait_for_test();
    exit(0);
}

static void end_main_thread(void)
{
    start_thread(outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

static void exec_untracked(void)
{
    CHECK(execle("/bin/true", "true", (char *)NULL, (char *[]){NULL}) == 0);
}

static void become_daemon(void)
{
    CHECK(daemon(1, 1) == 0);
}

/* As Go does: no function of libc takes part. */
static void exit_raw(void)
{
#if defined(__x86_64__)
    __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(0));
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, 0; mov x8, %0; svc 0" : : "i"(SYS_exit_group) : "x0", "x8");
#endif
    REQUIRE(!"a system call without libc");
}

/* The child performs the remaining steps. */
static void go_on_in_child(void)
{
    pid_t child = checked_fork();
    if (child != 0) {
        wait_ok(child);
        exit(0);
    }
}

/* That child cannot make a ledger. */
static void fork_without_files(void)
{
    go_on_in_child();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
}

/* As a program does that must run only once at a time. */
static void lock_self_and_spawn(void)
{
    char path[PATH_MAX] = "";
    struct flock lock = {.l_type = F_RDLCK};
    pid_t child;
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(fcntl(file, F_SETLK, &lock) == 0);
    CHECK(posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) == 0);
    wait_ok(child);
    lock.l_type = F_WRLCK;
    CHECK(fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_pid == getpid());
}

static char **words; /* the arguments */

/* Runs this program anew, with the steps after the one of that name. */
static int exec_steps_after(void *step)
{
    char **rest = words;
    while (strcmp(*rest, step) != 0)
        rest++;
    *rest = words[0];
    return execv(words[0], rest);
}

static void exec_life(void)
{
    CHECK(exec_steps_after("exec-life") == 0);
}

static void clone_isolated(void)
{
    static _Alignas(16) char stack[256 << 10];
    pid_t child = clone(exec_steps_after, stack + sizeof stack,
                        CLONE_NEWNS | CLONE_NEWNET | SIGCHLD, "clone-isolated");
    CHECK(child > 0);
    wait_ok(child);
    exit(0);
}

static void enter_root(void)
{
    CHECK(chroot("root") == 0);
}

/* Until a memory limit ends it, or else up to 1 GiB. */
static SITE void exhaust(void)
{
    enum { BLOCK_BYTES = 256 << 10 };
    for (int i = 0; i < 4096; i++) {
        void *block = malloc(BLOCK_BYTES);
        CHECK(block);
        KEEP(memset(block, 1, BLOCK_BYTES));
    }
}

static void die(void)
{
    raise(SIGKILL);
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"keep", keep},
        {"grow", grow},
        {"wait", wait_for_test},
        {"idle-child", fork_idle_child},
        {"idle-grandchild", fork_idle_grandchild},
        {"end-main", end_main_thread},
        {"exec", exec_untracked},
        {"daemon", become_daemon},
        {"raw-exit", exit_raw},
        {"die", die},
        {"child", go_on_in_child},
        {"exec-life", exec_life},
        {"clone-isolated", clone_isolated},
        {"chroot", enter_root},
        {"exhaust", exhaust},
        {"fileless-child", fork_without_files},
        {"lock-and-spawn", lock_self_and_spawn},
    };
    words = argv;
    return perform(steps, COUNT_OF(steps), argc, argv);
}
