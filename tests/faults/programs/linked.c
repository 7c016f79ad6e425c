/* Links nmt. Built with NMT_DISABLE, it is its own untracked twin. */
#include <nmt/nmt.h>

#include "program.h"

#include <stdatomic.h>
#include <sys/time.h>

static SITE void charge_inner(void)
{
    void *block = nmt_malloc(NMT_ALL, 70000);
    CHECK(block != NULL);
    KEEP(block);
}

static SITE void charge_outer(void)
{
    charge_inner();
    KEEP(0);
}

static SITE void *charging_thread(void *unused)
{
    charge_outer();
    return unused;
}

static void charge_on_thread(void)
{
    CHECK(pthread_join(start_thread(charging_thread, NULL), NULL) == 0);
}

static void lock_all(void)
{
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
}

static atomic_int ready, go;
static int lead; /* how far the fork is ahead of the first call, in turns of a loop */

static void spin(int turns)
{
    for (volatile int i = 0; i < turns; i++) {
    }
}

static void *make_first_call(void *unused)
{
    for (ready = 1; !go;) {
    }
    spin(lead);
    nmt_category_get("first");
    return unused;
}

static _Noreturn void fork_during_first_call(void)
{
    start_thread(make_first_call, NULL);
    while (!ready) {
    }
    go = 1;
    spin(-lead);
    pid_t child = checked_fork();
    if (child != 0) {
        wait_ok(child);
        _exit(0);
    }
    /* The timer counts CPU time, so only a child that spins meets it. */
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 1}, NULL) == 0);
    CHECK(nmt_category_get("second") != NMT_NO_CATEGORY);
    _exit(0);
}

/* A process has only one first call, so each trial is a child of one that has made none. */
static void race(void)
{
    for (unsigned long trial = 0; trial < amount; trial++) {
        lead = rand() % 80000 - 60000;
        pid_t child = checked_fork();
        if (child == 0)
            fork_during_first_call();
        wait_ok(child);
    }
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"charge", charge_outer}, {"thread", charge_on_thread}, {"lock", lock_all},
        {"race", race},           {"wait", wait_for_test},
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
