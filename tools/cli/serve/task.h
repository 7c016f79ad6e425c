/* The server's threads. Times are those of CLOCK_MONOTONIC. */
#ifndef NMT_CLI_SERVE_TASK_H
#define NMT_CLI_SERVE_TASK_H

#include "report/files.h"

#include <pthread.h>

#define CLI_NS_PER_MS (NMT_NS_PER_SECOND / 1000)

static inline int64_t cli_now_ns(void)
{
    return nmt_clock_ns(CLOCK_MONOTONIC);
}

/* Pauses follow from what work costs, and not from how long a busy machine made it take. */
static inline int64_t cli_cpu_ns(void)
{
    return nmt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* A thread that may use the tables. Set the first four members. */
struct cli_thread {
    const char *name;
    bool is_background; /* it yields the CPU to scrapes, and to the host */
    void (*run)(void *context);
    void *context;
    pthread_t id;
};

void cli_thread_start(struct cli_thread *thread);
/* False if it still runs at the deadline. */
bool cli_thread_join(struct cli_thread *thread, int64_t deadline_ns);

/* A thread that works in rounds. Set round, and the thread's name and is_background. */
struct cli_task {
    int64_t (*round)(void); /* returns the pause before the next; with 0 it has more to do */
    struct cli_thread thread;

    pthread_mutex_t lock;
    pthread_cond_t woken, progressed;
    uint64_t begun, finished, wanted; /* numbers of rounds */
    bool is_stopping;
};

void cli_task_start(struct cli_task *task);
/* Cuts the pause short. */
void cli_task_wake(struct cli_task *task);
/* The same, and waits for a round that begins after the call. False if that takes too long. */
bool cli_task_catch_up(struct cli_task *task, int64_t deadline_ns);
/* Lets it do one more round, and any that it then has to. False if that takes too long. */
bool cli_task_stop(struct cli_task *task, int64_t deadline_ns);

#endif
