/* Forks in every way, and can first take MADV_WIPEONFORK away, as gVisor and qemu-user do. */
#include "program.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>

static char **words; /* the arguments */
static void *inherited;

/* The advice has no effect, and fails with the error N unless that is 0. The arguments that follow
 * are a command. */
static void run_without_wiping(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MADV_WIPEONFORK, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)amount),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {COUNT_OF(rules), rules};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);

    char *page = mmap(NULL, PAGE, RW, ANON, -1, 0);
    CHECK(page != MAP_FAILED && madvise(page, PAGE, MADV_WIPEONFORK) == (amount != 0 ? -1 : 0));
    *page = 1;
    const pid_t child = checked_fork();
    if (child == 0)
        _exit(*page != 1);
    wait_ok(child);
    CHECK(execvp(words[2], words + 2) == 0);
}

static SITE void hold(void)
{
    CHECK((inherited = malloc(3000)) != NULL);
}

static SITE int in_child(void *unused)
{
    free(inherited);
    leak(500);
    _exit(unused != NULL);
}

static void follow(long child)
{
    if (child == 0)
        in_child(NULL);
    wait_ok((pid_t)child);
}

static void by_fork(void)
{
    follow(fork());
}

static void by_fork_without_handlers(void)
{
    pid_t (*call)(void) = (pid_t(*)(void))dlsym(RTLD_DEFAULT, "_Fork");
    REQUIRE(call != NULL);
    follow(call());
}

static void by_clone(void)
{
    static _Alignas(16) char stack[256 << 10];
    follow(clone(in_child, stack + sizeof stack, SIGCHLD, NULL));
}

static void by_number(void)
{
    follow(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static void by_clone3(void)
{
    enum { CLONE3 = 435, EXIT_SIGNAL = 4 };
    uint64_t arguments[8] = {[EXIT_SIGNAL] = SIGCHLD};
    const long child = syscall(CLONE3, arguments, sizeof arguments);
    REQUIRE(child >= 0 || errno != ENOSYS);
    follow(child);
}

static long fork_by_instruction(void)
{
#ifdef __x86_64__
    long result = SYS_clone;
    __asm__ volatile("syscall" : "+a"(result) : "D"(SIGCHLD), "S"(0) : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = SIGCHLD, stack __asm__("x1") = 0;
    register long number __asm__("x8") = SYS_clone;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(stack), "r"(number) : "memory");
#endif
    return result;
}

static SITE void spread(void)
{
    for (unsigned long path = 0; path < amount; path++)
        by_path(path, 16, churn);
}

/* The child first allocates from N stacks. */
static void by_instruction(void)
{
    const long child = fork_by_instruction();
    if (child == 0)
        spread();
    follow(child);
}

/* In another order than a child's stacks fill them. */
static void grow_tables(void)
{
    for (unsigned long page = 0; page < amount; page++)
        CHECK(mmap(NULL, PAGE, page % 2 ? RW : PROT_READ, ANON, -1, 0) != MAP_FAILED);
    spread();
    keep();
}

static void fork_idle_child(void)
{
    if (checked_fork() == 0)
        stay();
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"unwiped", run_without_wiping},
        {"hold", hold},
        {"fork", by_fork},
        {"_Fork", by_fork_without_handlers},
        {"clone", by_clone},
        {"SYS_clone", by_number},
        {"SYS_clone3", by_clone3},
        {"instruction", by_instruction},
        {"grow", grow_tables},
        {"idle-child", fork_idle_child},
        {"wait", wait_for_test},
    };
    words = argv;
    return perform(steps, COUNT_OF(steps), argc, argv);
}
