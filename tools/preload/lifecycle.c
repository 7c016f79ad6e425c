/* What the shim does when its process starts and ends. */
#include "api/lifecycle.h"
#include "api/config.h"
#include "binding.h"
#include "diversion.h"
#include "embedded/apply.h"
#include "environment.h"
#include "ledger/notes.h"
#include "lookup.h"
#include "stack/modules.h"
#include "syscalls.h"

#include <stdlib.h>
#include <unistd.h>

/* The shim is linked with -z initfirst, so this runs before any code of the program or of its
 * libraries could probe for a hook or start a child. */
__attribute__((constructor(101))) static void start(void)
{
    static bool has_run;
    if (has_run)
        return;
    has_run = true;
    nmt_hooks_bind();
    if (!nmt_start())
        return;
    if (nmt_is_interposing() && nmt_current_level() != NMT_LEVEL_OFF && nmt_os_is_supported())
        nmt_plans_apply_at_start();
    else
        nmt_plans_prepare(NULL);
    if (!nmt_is_interposing())
        return;
    if (!nmt_is_defined_ahead("free"))
        nmt_modules_watch_loader();
    if (nmt_current_level() == NMT_LEVEL_OFF) /* which is final */
        nmt_hooks_withdraw();
    else
        nmt_diversion_start();
    nmt_tidy_environment(nmt_os_environment(), nmt_follows_children());
}

/* Only one library can be first, and before glibc 2.34 that is libpthread. This call into libc ends
 * its initialisation. */
NMT_HOOK int *__libc_pthread_init(void *forks, void *in_child, const void *functions); /* NOLINT */
NMT_HOOK int *__libc_pthread_init(void *forks, void *in_child, const void *functions)  /* NOLINT */
{
    int *result = NMT_NEXT(__libc_pthread_init)(forks, in_child, functions);
    start();
    return result;
}

/* Shells and forked workers end this way, past the destructor that closes the ledger. */
NMT_HOOK void _exit(int status)
{
    nmt_finish();
    nmt_guest_leaves();
    NMT_NEXT(_exit)(status);
    __builtin_unreachable();
}

NMT_HOOK void _Exit(int status) __attribute__((alias("_exit"), noreturn));

/* libc's own calls of _exit() reach no hook. */

NMT_HOOK void quick_exit(int status)
{
    nmt_note_leaving(NMT_LEDGER_EXITED);
    NMT_NEXT(quick_exit)(status);
    __builtin_unreachable();
}

/* It returns only in the child, or if it fails. */
NMT_HOOK int daemon(int keeps_folder, int keeps_streams)
{
    nmt_note_leaving(NMT_LEDGER_EXITED);
    int result = NMT_NEXT(daemon)(keeps_folder, keeps_streams);
    nmt_note_leaving(0);
    return result;
}
