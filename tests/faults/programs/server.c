/* Warms up from many stacks, and then forks. */
#include "program.h"

enum { CACHED = 100 };

static void *cache[CACHED];
static size_t cached;

static SITE void cache_block(void)
{
    cache[cached] = malloc(1000);
    CHECK(cache[cached++] != NULL);
}

/* Of all its stacks, 100 hold a block. They are spread evenly among the others. */
static void warm_up_with_cache(void)
{
    for (unsigned long bits = 0; bits < amount; bits++)
        by_path(bits, 24, bits % (amount / CACHED) == 0 ? cache_block : churn);
}

static void drop_cache(void)
{
    while (cached > 0)
        free(cache[--cached]);
}

static void start_worker(void)
{
    if (checked_fork() == 0) {
        keep();
        stay();
    }
}

static void start_workers(void)
{
    for (unsigned long i = 0; i < amount; i++)
        start_worker();
}

/* Only the grandchild stays. It holds a block of its own, and one of its parent's. */
static void start_grandchild(void)
{
    pid_t child = checked_fork();
    if (child == 0) {
        keep();
        start_worker();
        exit(0);
    }
    wait_ok(child);
}

static pid_t fork_request(void)
{
    pid_t child = checked_fork();
    if (child == 0) {
        keep();
        _exit(0);
    }
    return child;
}

static void serve_in_turn(void)
{
    for (unsigned long i = 0; i < amount; i++)
        wait_ok(fork_request());
}

static void serve_at_once(void)
{
    for (unsigned long i = 0; i < amount; i++)
        fork_request();
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void serve_by_exec(void)
{
    for (unsigned long i = 0; i < amount; i++) {
        pid_t child = checked_fork();
        if (child == 0)
            CHECK(execl(self_path(), "server", "keep", (char *)NULL) == 0);
        wait_ok(child);
    }
}

int main(int argc, char **argv)
{
    static const struct step steps[] = {
        {"churn", churn_everywhere}, {"cache", warm_up_with_cache},    {"drop", drop_cache},
        {"workers", start_workers},  {"grandchild", start_grandchild}, {"in-turn", serve_in_turn},
        {"at-once", serve_at_once},  {"by-exec", serve_by_exec},       {"keep", keep},
        {"wait", wait_for_test},
    };
    return perform(steps, COUNT_OF(steps), argc, argv);
}
