/* Prints its PID, then the number and value of each signal that it gets, until SIGQUIT. With an
 * argument it first leaves its process group. Job control acts as usual. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    (void)argv;
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGCONT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    if (argc > 1)
        setpgid(0, 0);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (siginfo_t info = {0}; info.si_signo != SIGQUIT;) {
        if (sigwaitinfo(&signals, &info) > 0)
            dprintf(STDOUT_FILENO, "%d %d\n", info.si_signo,
                    info.si_code == SI_QUEUE ? info.si_value.sival_int : 0);
    }
    return 0;
}
