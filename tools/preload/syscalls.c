/* Hooks for the calls by which a program shuts itself in, and for syscall(), through which it can
 * do what other hooks must see. They need no thread-local storage. */
#include "syscalls.h"

#include "api/lifecycle.h"
#include "exec.h"
#include "lookup.h"
#include "mappings.h"
#include "memory_lock.h"
#include "namespaces.h"
#include "os/linux/constants.h"
#include "os/linux/seccomp.h"
#include "os/linux/syscall.h"
#include "region/thread_stack.h"
#include "thread/fork.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

/* libc declares both with "...", and passes on as many words as there could be. */
typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

NMT_HOOK syscall_function syscall_hook __asm__("syscall");
NMT_HOOK prctl_function prctl_hook __asm__("prctl");
NMT_HOOK pid_t fork_hook(void) __asm__("_Fork"); /* which older headers lack */

static syscall_function *next_syscall(void)
{
    return (syscall_function *)(void *)NMT_NEXT(syscall);
}

/* The filters of a vfork child, which shares our memory until it leaves by exec or _exit(). */
static struct nmt_seccomp_change guests;

/* Before the host restricts itself. filter is NULL for the strict mode, which leaves nmt nothing.
 */
static struct nmt_seccomp_change prepare_for(bool is_strict, long filter, bool is_for_all)
{
    static struct sock_filter kill = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL);
    static const struct sock_fprog strict = {1, &kill};
    bool has_tls = nmt_os_has_tls();
    /* A fresh child makes its ledger while it still may. */
    bool is_guest = has_tls && nmt_start() && !nmt_is_own_process(true);
    struct nmt_seccomp_change change =
        nmt_seccomp_add(is_strict ? &strict : (const struct sock_fprog *)filter,
                        is_for_all || is_guest || !has_tls);
    if (is_guest && guests.after == NULL)
        guests = change;
    else if (guests.after != NULL && guests.after == change.before)
        guests.after = change.after;
    return change;
}

void nmt_guest_leaves(void)
{
    nmt_seccomp_undo(guests);
    guests = (struct nmt_seccomp_change){0};
}

static NMT_COLD long install_by_prctl(long mode, long filter, long c, long d)
{
    struct nmt_seccomp_change change = prepare_for(mode == SECCOMP_MODE_STRICT, filter, false);
    long result = NMT_NEXT(prctl)(PR_SET_SECCOMP, mode, filter, c, d);
    if (result != 0)
        nmt_seccomp_undo(change);
    return result;
}

static NMT_COLD long install_by_seccomp(unsigned operation, unsigned flags, long filter)
{
    /* Strict mode with flags is how libseccomp asks whether the call exists. */
    struct nmt_seccomp_change change =
        prepare_for(operation == SECCOMP_SET_MODE_STRICT && flags == 0, filter,
                    flags & SECCOMP_FILTER_FLAG_TSYNC);
    if (flags & SECCOMP_FILTER_FLAG_TSYNC)
        nmt_syscalls_drain();
    long result = next_syscall()(SYS_seccomp, operation, flags, filter, 0, 0, 0);
    if (result < 0 || (result > 0 && !(flags & SECCOMP_FILTER_FLAG_NEW_LISTENER)))
        nmt_seccomp_undo(change);
    return result;
}

static NMT_COLD long exec_by_number(long number, long a, long b, long c, long d, long e)
{
    return nmt_exec_by_number(number, (const long[]){a, b, c, d, e});
}

static NMT_COLD long unshare_by_number(long flags)
{
    const long connection = nmt_namespaces_leave((unsigned long)flags);
    const long result = next_syscall()(SYS_unshare, flags, 0, 0, 0, 0, 0);
    nmt_namespaces_arrive(connection, result);
    return result;
}

/* Whether the call makes a child that has a copy of our memory and goes on where it was. */
static bool is_fork(long number, long a, long b)
{
    enum { FLAGS, STACK = 5, LEAST_WORDS = 8 }; /* of clone3's arguments */
    if (number != SYS_clone3)
        return number == NMT_SYS_FORK || (number == SYS_clone && b == 0 && !(a & CLONE_VM));
    const uint64_t *words = (const uint64_t *)a;
    return nmt_forks_are_watched() && (size_t)b >= LEAST_WORDS * sizeof *words &&
           !nmt_os_is_unreadable((uintptr_t)&words[FLAGS]) &&
           !nmt_os_is_unreadable((uintptr_t)&words[STACK]) && words[STACK] == 0 &&
           !(words[FLAGS] & CLONE_VM);
}

static NMT_COLD long fork_by_number(long number, long a, long b, long c, long d, long e)
{
    const long connection = nmt_namespaces_leave(number == SYS_clone ? (unsigned long)a : 0);
    const struct nmt_fork fork = nmt_fork_begin();
    const long result = next_syscall()(number, a, b, c, d, e, 0);
    nmt_fork_end(fork, result == 0);
    nmt_namespaces_arrive(connection, result);
    return result;
}

pid_t fork_hook(void)
{
    static pid_t (*_Atomic next)(void);
    if (nmt_load(&next) == NULL)
        nmt_store(&next, (pid_t(*)(void))nmt_next_symbol("_Fork"));
    const struct nmt_fork fork = nmt_fork_begin();
    const pid_t result = nmt_load(&next)();
    nmt_fork_end(fork, result == 0);
    return result;
}

int prctl_hook(int option, long a, long b, long c, long d)
{
    return option == PR_SET_SECCOMP ? (int)install_by_prctl(a, b, c, d)
                                    : NMT_NEXT(prctl)(option, a, b, c, d);
}

/* As for a filter. */
NMT_HOOK int chroot(const char *path)
{
    if (nmt_os_has_tls())
        nmt_start();
    return NMT_NEXT(chroot)(path);
}

/* It ends in a tail call, since clone and vfork return on another stack, or twice. */
long syscall_hook(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_seccomp && (unsigned)a <= SECCOMP_SET_MODE_FILTER)
        return install_by_seccomp((unsigned)a, (unsigned)b, c);
    if (number == SYS_prctl && (int)a == PR_SET_SECCOMP)
        return install_by_prctl(b, c, d, e);
    if (number == SYS_mlockall && nmt_os_has_tls())
        return nmt_lock_all((int)a);
    if (number == SYS_execve || number == SYS_execveat)
        return exec_by_number(number, a, b, c, d, e);
    if (number == SYS_unshare)
        return unshare_by_number(a);
    if (is_fork(number, a, b))
        return fork_by_number(number, a, b, c, d, e);
    if (nmt_is_mapping_number(number, c))
        return nmt_map_by_number(number, a, b, c, d, e, f);
    if (number == SYS_exit && nmt_tls_is_ours())
        nmt_own_stack_delete();
    if (number == SYS_exit_group)
        nmt_finish();
    return next_syscall()(number, a, b, c, d, e, f);
}
