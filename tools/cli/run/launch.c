#include "run/launch.h"

#include "os/compiler.h"
#include "saving.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_BY_SIGNAL = 128 };

/* Job control must stop us too, or the shell would wait for ever. */
static void list_relayed(sigset_t *signals)
{
    static const int own[] = {SIGTSTP, SIGTTIN, SIGTTOU};
    sigfillset(signals);
    for (size_t i = 0; i < NMT_COUNT_OF(own); i++)
        sigdelset(signals, own[i]);
}

/* Those at the other end of a pipe must see it close when the program closes it. */
static void let_go_of_streams(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO && null >= 0; fd++) {
        if (fcntl(fd, F_GETFD) == 0) /* not one of ours in the place of a closed stream */
            dup2(null, fd);
    }
    if (null > STDERR_FILENO)
        close(null);
}

bool cli_launch_start(struct cli_launch *launch, char **command)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) != 0)
        return false;
    sigset_t inherited_mask;
    list_relayed(&launch->relayed);
    sigprocmask(SIG_BLOCK, &launch->relayed, &inherited_mask);
    /* If it stayed ignored, there would be no exit status to collect. */
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    launch->pid = fork();
    int cause = launch->pid < 0 ? errno : 0;
    if (launch->pid == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        execvp(command[0], command);
        _exit(write(failure[1], &errno, sizeof errno) > 0);
    }
    close(failure[1]);
    if (read(failure[0], &cause, sizeof cause) > 0)
        waitpid(launch->pid, NULL, 0);
    close(failure[0]);
    let_go_of_streams();
    errno = cause;
    return cause == 0;
}

/* A terminal signals the whole process group, but tells only a session's leader of a hang-up. */
static bool needs_relay(const struct cli_launch *launch, const siginfo_t *info)
{
    if (info->si_code > 0)
        return info->si_signo == SIGHUP && getsid(0) == getpid();
    return info->si_pid != launch->pid && info->si_pid != getpid();
}

bool cli_launch_wait(struct cli_launch *launch, int64_t deadline_ns)
{
    siginfo_t info;
    while (waitpid(launch->pid, &launch->wait_status, WNOHANG) == 0) {
        if (cli_wait_for_signal(&launch->relayed, deadline_ns, &info) == 0)
            return false;
        if (needs_relay(launch, &info))
            kill(launch->pid, info.si_signo);
    }
    return true;
}

int cli_launch_imitate_end(const struct cli_launch *launch)
{
    if (WIFEXITED(launch->wait_status))
        return WEXITSTATUS(launch->wait_status);
    int number = WTERMSIG(launch->wait_status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0); /* our core must not replace the program's */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
    return EXIT_BY_SIGNAL + number;
}
