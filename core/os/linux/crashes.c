#include "base/compiler.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <signal.h>

enum { NAP_NS = 10000000, NAPS_PER_SECOND = 100 };

static atomic_bool is_deferring;

/* Once it returns, the fault comes again, or abort() goes on. So a thread that holds a lock which
 * exit() needs cannot hang the process. */
static void hold_back(int signal)
{
    (void)signal;
    for (int naps = 0; naps < NAPS_PER_SECOND; naps += !atomic_load(&is_deferring))
        nmt_os_nap(NAP_NS);
}

/* libc's sigaction() knows how a handler returns, but not the host's filter: hence the probe. The
 * caller blocks these signals, so a fault of its own still kills the process. */
void nmt_os_defer_crashes(void (*wait)(void))
{
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
    static struct sigaction earlier[NMT_COUNT_OF(signals)];
    if (atomic_exchange(&is_deferring, true))
        return wait();
    const struct sigaction deferral = {.sa_handler = hold_back, .sa_flags = SA_ONSTACK};
    uint64_t taken = 0, mask = 0;
    for (size_t i = 0; i < NMT_COUNT_OF(signals); i++) {
        if (NMT_SYSCALL(SYS_rt_sigaction, signals[i], NULL, NULL, sizeof mask) == 0 &&
            sigaction(signals[i], &deferral, &earlier[i]) == 0)
            taken |= UINT64_C(1) << (signals[i] - 1);
    }
    NMT_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, &taken, &mask, sizeof mask);
    wait();
    for (size_t i = 0; i < NMT_COUNT_OF(signals); i++) {
        if (taken >> (signals[i] - 1) & 1)
            sigaction(signals[i], &earlier[i], NULL);
    }
    nmt_os_restore_signals(mask);
    atomic_store(&is_deferring, false);
}
