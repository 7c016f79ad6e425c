#include "run/witness.h"

#include "base/compiler.h"
#include "base/digits.h"
#include "ledger/linux/folder.h"
#include "report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define NAME "signal-witness"

enum {
    ANSWER_WAIT_MS = 100,
    ANSWER_WAITS = 20,
};

/* By signal, and by whether it carries a value: sigqueue() cannot address a group, so its signal
 * must not be taken for a copy of one that did. */
static struct copies {
    uint64_t count;
    int64_t last_ns;
} copies[NSIG][2];

static struct copies *copies_of(int number, int code)
{
    return &copies[number][code == SI_QUEUE];
}

/* nmt asks about none that it or the program sent. */
static void count_signals(int signals, pid_t nmt, pid_t program)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) > 0;) {
        if (info.ssi_pid == (uint32_t)nmt || info.ssi_pid == (uint32_t)program)
            continue;
        struct copies *same = copies_of((int)info.ssi_signo, info.ssi_code);
        same->count++;
        same->last_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    }
}

static bool take_copy(const struct cli_signal *signal)
{
    struct copies *same = copies_of(signal->info.si_signo, signal->info.si_code);
    if (same->last_ns < signal->since_ns)
        same->count = 0;
    if (same->count == 0)
        return false;
    /* While nmt was busy, the kernel merged all that it got of a standard signal into this one. */
    bool merged = signal->info.si_signo < SIGRTMIN && same->last_ns <= signal->taken_ns;
    same->count = merged ? 0 : same->count - 1;
    return true;
}

/* Until nmt's end of the socket closes. */
static void answer_questions(int socket, pid_t nmt, pid_t program)
{
    sigset_t all;
    sigfillset(&all);
    struct pollfd inputs[] = {{socket, POLLIN, 0}, {signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0}};
    for (;;) {
        poll(inputs, NMT_COUNT_OF(inputs), -1);
        struct cli_signal question;
        ssize_t bytes = recv(socket, &question, sizeof question, MSG_DONTWAIT);
        if (bytes == 0 || (bytes < 0 && errno != EAGAIN))
            return;
        count_signals(inputs[1].fd, nmt, program);
        if (bytes == sizeof question)
            send(socket, &(bool){take_copy(&question)}, sizeof(bool), 0);
    }
}

/* `pkill nmt`, `pkill -f` and `killall` must not reach both of us, or the signal would pass for one
 * that the program got too. The command is the end of our arguments. */
static void change_name(char **command)
{
    while (command[1] != NULL)
        command++;
    char *first = program_invocation_name;
    strncpy(first, NAME, (size_t)(strchr(*command, '\0') - first));
    prctl(PR_SET_NAME, NAME);
    prctl(PR_SET_DUMPABLE, 0); /* hides /proc/PID/exe */
}

/* glibc has closefrom() only since 2.34. */
static void close_all_but_input(void)
{
    struct nmt_listing open_files = {.folder = open("/proc/self/fd", O_RDONLY | O_DIRECTORY)};
    for (const char *name; (name = nmt_listing_next(&open_files)) != NULL;) {
        const int file = (int)nmt_read_digits(name);
        if (file != STDIN_FILENO && file != open_files.folder)
            close(file);
    }
    close(open_files.folder);
}

static _Noreturn void be_witness(int socket, const struct cli_output *output, pid_t nmt)
{
    dup2(socket, STDIN_FILENO);
    close_all_but_input();
    change_name(output->command);
    answer_questions(STDIN_FILENO, nmt, output->launched);
    cli_output_rescue(output, nmt);
    _exit(EXIT_SUCCESS);
}

void cli_witness_start(struct cli_witness *witness, const struct cli_output *output)
{
    int ends[2];
    pid_t nmt = getpid();
    *witness = (struct cli_witness){.pid = -1, .socket = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    witness->pid = fork();
    if (witness->pid == 0)
        be_witness(ends[0], output, nmt);
    close(ends[0]);
    witness->socket = ends[1];
    witness->answers = witness->pid > 0;
}

static bool ask(const struct cli_witness *witness, const struct cli_signal *signal, bool *answer)
{
    if (send(witness->socket, signal, sizeof *signal, MSG_NOSIGNAL) < 0)
        return false;
    for (int i = 0; i < ANSWER_WAITS; i++) {
        if (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, ANSWER_WAIT_MS) > 0)
            return recv(witness->socket, answer, sizeof *answer, 0) > 0;
        kill(witness->pid, SIGCONT); /* the group was stopped, and only we were continued */
    }
    return false;
}

bool cli_witness_saw(struct cli_witness *witness, const struct cli_signal *signal)
{
    bool answer = false;
    witness->answers = witness->answers && ask(witness, signal, &answer);
    if (witness->answers)
        return answer;
    /* A terminal signals the whole group, but tells only a session's leader of a hang-up. */
    int number = signal->info.si_signo;
    return signal->info.si_code == SI_KERNEL && number != SIGHUP && number != SIGCONT;
}

void cli_witness_stop(struct cli_witness *witness)
{
    if (witness->pid > 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    if (witness->socket >= 0)
        close(witness->socket);
}
