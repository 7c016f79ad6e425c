/* A status line on a terminal. A thread draws it, since one step can take seconds. */
#include "report/progress.h"
#include "cli.h"
#include "os.h"
#include "report/files.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define QUIET_NS (NMT_NS_PER_SECOND * 3 / 4)
#define CLEAR    "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char status[64];
static int64_t began_ns; /* 0 between pieces of work */
static bool shown;

/* It does not wait for a terminal that is held up: a process may be stopped meanwhile. */
static void set_status(const char *activity, const char *subject)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    snprintf(status, sizeof status, "%s %s", activity, basename(subject));
    cli_tame(status);
    pthread_mutex_unlock(&lock);
}

static void *draw(void *unused)
{
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = QUIET_NS / 3}, NULL);
        pthread_mutex_lock(&lock);
        int64_t elapsed_ns = nmt_clock_ns(CLOCK_MONOTONIC) - began_ns;
        if (began_ns != 0 && elapsed_ns > QUIET_NS)
            shown = fprintf(stderr, CLEAR "nmt: %s (%.0f s)", status,
                            (double)elapsed_ns / NMT_NS_PER_SECOND) > 0;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

void cli_progress_begin(void)
{
    if (nmt_progress_hook == NULL && isatty(STDERR_FILENO) && cli_start_thread(draw))
        nmt_progress_hook = set_status;
    pthread_mutex_lock(&lock);
    began_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&lock);
}

void cli_progress_end(void)
{
    pthread_mutex_lock(&lock);
    if (shown)
        fputs(CLEAR, stderr);
    shown = false;
    began_ns = 0;
    pthread_mutex_unlock(&lock);
}
