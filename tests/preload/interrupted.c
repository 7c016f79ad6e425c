/* A fast timer without SA_RESTART interrupts whatever system calls the hooks make while nmt's
 * tables grow. Nothing is lost, and no EINTR shows in errno. */
#include "new_stacks.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

static volatile sig_atomic_t ticks;

static void tick(int number)
{
    (void)number;
    ticks++;
}

SITE unsigned site_interrupted(void)
{
    unsigned count = 0;
    while (count < 50000 || ticks < 100) {
        *(volatile int *)&errno = 0;
        leak_by_path(++count);
        CHECK(*(volatile int *)&errno == 0);
    }
    return count;
}

int main(void)
{
    struct sigaction action = {.sa_handler = tick};
    struct itimerval often = {{0, 100}, {0, 100}};
    CHECK(!sigaction(SIGALRM, &action, NULL) && !setitimer(ITIMER_REAL, &often, NULL));
    unsigned count = site_interrupted();
    signal(SIGALRM, SIG_IGN);
    printf("expect malloc site_interrupted %u %u\nok\n", 8 * count, count);
}
