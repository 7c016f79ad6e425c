#include "run/relay.h"

#include "base/compiler.h"
#include "linux/signals.h"
#include "report/files.h"

#include <sys/wait.h>
#include <unistd.h>

#define HOLD_NS (NMT_NS_PER_SECOND / 100)

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* The rest tell of our own children and limits, or come from the program. */
static bool is_for_program(const struct cli_relay *relay, const siginfo_t *info)
{
    if (info->si_code > 0)
        return info->si_signo != SIGCHLD && info->si_signo != SIGXCPU;
    return info->si_pid != relay->program && info->si_pid != getpid();
}

static void hold(struct cli_relay *relay, const siginfo_t *info)
{
    if (is_stop(info->si_signo))
        relay->stop_signal = info->si_signo;
    else if (info->si_signo == SIGCONT)
        relay->stop_signal = 0;
    if (is_for_program(relay, info))
        relay->held[relay->held_count++] =
            (struct cli_signal){*info, relay->idle_ns - HOLD_NS, nmt_clock_ns(CLOCK_MONOTONIC)};
}

/* As in the kernel, a stop and a SIGCONT each cancel the other while it waits. */
static bool is_cancelled(const struct cli_relay *relay, int number)
{
    return is_stop(number) ? relay->stop_signal == 0 : number == SIGCONT && relay->stop_signal != 0;
}

static void release_oldest(struct cli_relay *relay)
{
    const siginfo_t *info = &relay->held[0].info;
    bool arrived =
        cli_witness_saw(&relay->witness, &relay->held[0]) && getpgid(relay->program) == getpgrp();
    if (!arrived && !is_cancelled(relay, info->si_signo)) {
        if (info->si_code == SI_QUEUE)
            sigqueue(relay->program, info->si_signo, info->si_value);
        else
            kill(relay->program, info->si_signo);
    }
    memmove(relay->held, relay->held + 1, --relay->held_count * sizeof *relay->held);
}

static bool program_is_stopped(const struct cli_relay *relay)
{
    siginfo_t info = {0};
    return waitid(P_PID, (id_t)relay->program, &info, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
           info.si_pid != 0;
}

/* A shell sees only us stop. Raising first leaves no gap: a SIGCONT that comes before the second
 * look has woken the program, and one that comes after it cancels the pending stop. */
static void stop_with_program(struct cli_relay *relay)
{
    if (relay->stop_signal == 0 || !program_is_stopped(relay))
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, relay->stop_signal);
    raise(relay->stop_signal);
    if (!program_is_stopped(relay))
        cli_wait_for_signal(&only, 0, NULL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
    relay->stop_signal = 0;
}

static int64_t due_ns(const struct cli_relay *relay)
{
    return relay->held_count > 0 ? relay->held[0].taken_ns + HOLD_NS : INT64_MAX;
}

void cli_relay_step(struct cli_relay *relay, int64_t deadline_ns)
{
    sigset_t all;
    sigfillset(&all);
    siginfo_t info;
    int64_t now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    int number = cli_wait_for_signal(&all, 0, &info);
    if (number == 0) {
        relay->idle_ns = now_ns;
        if (relay->held_count == 0)
            stop_with_program(relay);
        number = cli_wait_for_signal(&all, NMT_MIN(deadline_ns, due_ns(relay)), &info);
    }
    if (number != 0)
        hold(relay, &info);
    while (relay->held_count == CLI_MAX_HELD_SIGNALS ||
           due_ns(relay) <= nmt_clock_ns(CLOCK_MONOTONIC))
        release_oldest(relay);
}
