#include "os.h"

#include "base/compiler.h"
#include "linux/signals.h"
#include "report/files.h"

#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/ioctl.h>

static sigset_t stops;

char **cli_os_start(char **argv)
{
    setlocale(LC_CTYPE, "");
    return argv;
}

void cli_refuse_absent_command(const char *name)
{
    (void)name;
}

void cli_fit_terminal(struct nmt_render_options *options, int fd)
{
    struct winsize size;
    if (ioctl(fd, TIOCGWINSZ, &size) != 0)
        return;
    const char *term = getenv("TERM"), *no_colour = getenv("NO_COLOR");
    options->columns = size.ws_col;
    options->colour =
        term != NULL && strcmp(term, "dumb") != 0 && (no_colour == NULL || no_colour[0] == '\0');
}

bool cli_start_thread(void *(*body)(void *))
{
    pthread_t thread;
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    const bool is_started = pthread_create(&thread, NULL, body, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    if (is_started)
        pthread_detach(thread);
    return is_started;
}

int cli_wait_for_signal(const sigset_t *signals, int64_t deadline_ns, siginfo_t *info)
{
    int64_t left_ns = deadline_ns - nmt_clock_ns(CLOCK_MONOTONIC);
    left_ns = NMT_MAX(left_ns, 0);
    struct timespec left = {left_ns / NMT_NS_PER_SECOND, left_ns % NMT_NS_PER_SECOND};
    int signal = sigtimedwait(signals, info, &left);
    return NMT_MAX(signal, 0);
}

void cli_catch_stops(void)
{
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGHUP);
    sigprocmask(SIG_BLOCK, &stops, NULL);
}

bool cli_wait_for_stop(int64_t deadline_ns)
{
    return cli_wait_for_signal(&stops, deadline_ns, NULL) != 0;
}

const char *cli_temporary_folder(void)
{
    static char absolute[PATH_MAX];
    const char *folder = getenv("TMPDIR");
    return folder != NULL && realpath(folder, absolute) != NULL ? absolute : "/var/tmp";
}
