/* An abstract socket belongs to one network namespace. So the process that makes another connects
 * to its run beforehand, and hands it a listener from the other side. */
#include "namespaces.h"

#include "following.h"
#include "ledger/linux/folder.h"
#include "ledger/linux/grant.h"
#include "lookup.h"
#include "os/linux/syscall.h"
#include "thread/fork.h"

#include <sched.h>

/* libc declares it with "...", and passes on as many words as there could be. */
typedef int clone_function(int (*run)(void *), void *stack, int flags, void *argument, long a,
                           long b, long c);

NMT_HOOK clone_function clone_hook __asm__("clone");

long nmt_namespaces_leave(unsigned long flags)
{
    const unsigned long isolating = CLONE_NEWNET | CLONE_NEWNS, sharing = CLONE_VM | CLONE_FILES;
    return (flags & (isolating | sharing)) == isolating && nmt_run_folder() != NULL
               ? nmt_run_connect(nmt_run_folder_name(nmt_run_folder()))
               : -1;
}

void nmt_namespaces_arrive(long connection, long result)
{
    if (connection < 0)
        return;
    const int listener =
        result == 0 ? (int)nmt_run_listen(nmt_run_folder_name(nmt_run_folder())) : -1;
    if (listener >= 0) {
        nmt_message_send(connection, &(char){NMT_OFFERS_LISTENER}, 1, &listener, 1);
        NMT_SYSCALL(SYS_close, listener);
    }
    NMT_SYSCALL(SYS_close, connection);
}

NMT_HOOK int unshare(int flags)
{
    const long connection = nmt_namespaces_leave((unsigned)flags);
    const int result = NMT_NEXT(unshare)(flags);
    nmt_namespaces_arrive(connection, result);
    return result;
}

/* The child has a copy of its parent's stack, where this lies. */
struct child {
    int (*run)(void *);
    void *argument;
    long connection;
    struct nmt_fork fork;
};

static int start_child(void *context)
{
    const struct child child = *(const struct child *)context;
    nmt_fork_end(child.fork, true);
    nmt_namespaces_arrive(child.connection, 0);
    return child.run(child.argument);
}

int clone_hook(int (*run)(void *), void *stack, int flags, void *argument, long a, long b, long c)
{
    clone_function *next = (clone_function *)(void *)NMT_NEXT(clone);
    if (run == NULL || flags & CLONE_VM)
        return next(run, stack, flags, argument, a, b, c);
    struct child child = {run, argument, nmt_namespaces_leave((unsigned)flags), nmt_fork_begin()};
    if (child.connection < 0 && !child.fork.is_watched)
        return next(run, stack, flags, argument, a, b, c);
    const int result = next(start_child, stack, flags, &child, a, b, c);
    nmt_fork_end(child.fork, false);
    nmt_namespaces_arrive(child.connection, result);
    return result;
}
