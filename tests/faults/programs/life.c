/* Holds a little memory, and forks or ends in one of many ways. */
#include "program.h"

#include <signal.h>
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
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
