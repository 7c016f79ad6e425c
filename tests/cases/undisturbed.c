/* Checks that it has one thread, no children, no signal handlers, timers or alternate
 * stack, and no descriptors that it neither inherited nor opened. */
#include "case.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>

extern char __libc_single_threaded __attribute__((weak)); /* NOLINT: glibc's, from 2.32 */

SITE void site_kept(void)
{
    for (int i = 0; i < 20000; i++) {
        void *p = malloc(96);
        CHECK(p);
        KEEP(p);
        if (i % 100)
            free(p);
    }
}

/* A close-on-exec descriptor cannot have been inherited. */
static int count_entries(const char *path, int are_fds)
{
    int n = 0;
    DIR *dir = opendir(path);
    CHECK(dir);
    for (struct dirent *e; (e = readdir(dir));) {
        if (e->d_name[0] == '.')
            continue;
        int fd = atoi(e->d_name);
        if (are_fds && fd != dirfd(dir))
            CHECK(!(fcntl(fd, F_GETFD) & FD_CLOEXEC));
        n++;
    }
    closedir(dir);
    return n;
}

int main(void)
{
    sigset_t before, after;
    stack_t alternate;
    struct itimerval timer;
    CHECK(count_entries("/proc/self/task", 0) == 1);
    int fds = count_entries("/proc/self/fd", 1);
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &before));
    site_kept();
    CHECK(count_entries("/proc/self/task", 0) == 1);
    CHECK(!&__libc_single_threaded || __libc_single_threaded);
    CHECK(count_entries("/proc/self/fd", 1) == fds);
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
    CHECK(!sigaltstack(NULL, &alternate) && (alternate.ss_flags & SS_DISABLE));
    CHECK(!getitimer(ITIMER_PROF, &timer) && !timerisset(&timer.it_value));
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &after));
    for (int sig = 1; sig < NSIG; sig++) {
        struct sigaction sa;
        if (sigaction(sig, NULL, &sa))
            continue;
        CHECK(sa.sa_handler == SIG_DFL || sa.sa_handler == SIG_IGN);
        CHECK(sigismember(&before, sig) == sigismember(&after, sig));
    }
    puts("expect malloc site_kept 19200 200");
    puts("ok");
}
