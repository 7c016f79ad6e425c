#include "run/launch.h"

#include "report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_BY_SIGNAL = 128 };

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

/* Goes on at the end of the channel's input, and answers only if exec fails. */
static _Noreturn void execute(char **command, int channel, sighandler_t on_child,
                              const sigset_t *mask)
{
    char none;
    recv(channel, &none, sizeof none, 0);
    signal(SIGCHLD, on_child);
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    _exit(send(channel, &errno, sizeof errno, MSG_NOSIGNAL) > 0);
}

bool cli_launch_start(struct cli_launch *launch, struct cli_output *output)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
        return false;
    sigset_t all, inherited_mask;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited_mask);
    /* If it stayed ignored, there would be no exit status to collect. */
    sighandler_t inherited_action = signal(SIGCHLD, SIG_DFL);

    *launch = (struct cli_launch){.pid = fork()};
    if (launch->pid < 0)
        return false;
    if (launch->pid == 0) {
        close(channel[0]);
        execute(output->command, channel[1], inherited_action, &inherited_mask);
    }
    close(channel[1]);
    cli_output_start(output, launch->pid);
    /* After the fork, so that the program's process gets every signal to the group that the witness
     * gets; before the exec, so that the reverse holds for the program itself. */
    launch->relay.program = launch->pid;
    cli_witness_start(&launch->relay.witness, output);
    shutdown(channel[0], SHUT_WR);

    int cause = 0;
    if (read(channel[0], &cause, sizeof cause) > 0) {
        waitpid(launch->pid, NULL, 0);
        cli_witness_stop(&launch->relay.witness);
    }
    close(channel[0]);
    let_go_of_streams();
    errno = cause;
    return cause == 0;
}

bool cli_launch_wait(struct cli_launch *launch, int64_t deadline_ns)
{
    do {
        cli_relay_step(&launch->relay, deadline_ns);
        if (waitpid(launch->pid, &launch->wait_status, WNOHANG) != 0)
            return true;
    } while (nmt_clock_ns(CLOCK_MONOTONIC) < deadline_ns);
    return false;
}

int cli_launch_imitate_end(struct cli_launch *launch)
{
    cli_witness_stop(&launch->relay.witness);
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
