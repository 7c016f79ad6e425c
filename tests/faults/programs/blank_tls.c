/* Starts a vfork-like child whose thread pointer leads to no TLS, as Chromium's sandbox does. */
#include "program.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

enum { STATUS = 7, TLS_BYTES = 1 << 20 };

static int protection;

static void run_child(int (*child)(void *))
{
    static _Alignas(16) char stack[65536];
    /* TLS lies below the thread pointer on x86-64, and above it on Arm. */
    char *tls = mmap(NULL, TLS_BYTES, protection, ANON, -1, 0);
    CHECK(tls != MAP_FAILED);
    int flags = CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD, status;
    pid_t pid = clone(child, stack + sizeof stack, flags, NULL, NULL, tls + TLS_BYTES / 2, NULL);
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == STATUS);
}

static void blank(void)
{
    protection = RW;
}

static void inaccessible(void)
{
    protection = PROT_NONE;
}

static char *const shell[] = {"/bin/sh", "-c", "exit 7", NULL};

static int map_and_unmap(void)
{
    void *range = mmap(NULL, 65536, RW, ANON, -1, 0);
    return range != MAP_FAILED && munmap(range, 65536) == 0 ? STATUS : 1;
}

static int map_by_number(void)
{
    long range = syscall(SYS_mmap, NULL, 65536L, (long)RW, (long)ANON, -1L, 0L);
    return range != -1 && syscall(SYS_munmap, range, 65536L) == 0 ? STATUS : 1;
}

/* Defines the step that has a child make the call. */
#define CHILD(step, call)                                                                          \
    static int step##_child(void *unused)                                                          \
    {                                                                                              \
        (void)unused;                                                                              \
        call;                                                                                      \
        return 1;                                                                                  \
    }                                                                                              \
    static void step(void)                                                                         \
    {                                                                                              \
        run_child(step##_child);                                                                   \
    }

CHILD(posix_exit, _exit(STATUS))
CHILD(iso_exit, _Exit(STATUS))
CHILD(raw_exit, syscall(SYS_exit, STATUS))
CHILD(raw_exit_group, syscall(SYS_exit_group, STATUS))
CHILD(exec_with_environment, execve(shell[0], shell, environ))
CHILD(exec_plainly, execv(shell[0], shell))
CHILD(map, return map_and_unmap())
CHILD(raw_map, return map_by_number())

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"blank", blank},
        {"inaccessible", inaccessible},
        {"_exit", posix_exit},
        {"_Exit", iso_exit},
        {"SYS_exit", raw_exit},
        {"SYS_exit_group", raw_exit_group},
        {"execve", exec_with_environment},
        {"execv", exec_plainly},
        {"mmap", map},
        {"SYS_mmap", raw_map},
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
