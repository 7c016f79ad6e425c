#include "serve/task.h"

#include "cli.h"
#include "serve/table.h"

#include <sys/resource.h>
#include <unistd.h>

enum { BACKGROUND_NICENESS = 5 };

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){ns / NMT_NS_PER_SECOND, ns % NMT_NS_PER_SECOND};
}

static void *run_thread(void *context)
{
    const struct cli_thread *thread = context;
    pthread_setname_np(pthread_self(), thread->name);
    if (thread->is_background) /* on Linux each thread has a priority of its own */
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
    cli_rcu_join();
    thread->run(thread->context);
    cli_rcu_leave();
    return NULL;
}

void cli_thread_start(struct cli_thread *thread)
{
    const int failure = pthread_create(&thread->id, NULL, run_thread, thread);
    if (failure != 0)
        cli_fail("cannot start a thread: %s", strerror(failure));
}

bool cli_thread_join(struct cli_thread *thread, int64_t deadline_ns)
{
    const struct timespec deadline =
        timespec_of(nmt_clock_ns(CLOCK_REALTIME) + deadline_ns - cli_now_ns());
    return pthread_timedjoin_np(thread->id, NULL, &deadline) == 0;
}

/* False once the deadline has passed. */
static bool await(struct cli_task *task, pthread_cond_t *condition, int64_t deadline_ns)
{
    const struct timespec deadline = timespec_of(deadline_ns);
    return pthread_cond_timedwait(condition, &task->lock, &deadline) == 0;
}

static void run_rounds(void *context)
{
    struct cli_task *task = context;
    pthread_mutex_lock(&task->lock);
    for (;;) {
        const bool may_be_last = task->is_stopping;
        task->begun++;
        pthread_mutex_unlock(&task->lock);
        const int64_t pause_ns = task->round(), next_ns = cli_now_ns() + pause_ns;
        pthread_mutex_lock(&task->lock);
        task->finished++;
        pthread_cond_broadcast(&task->progressed);
        if (may_be_last && pause_ns > 0)
            break;
        while (task->wanted <= task->finished && await(task, &task->woken, next_ns))
            continue;
    }
    pthread_mutex_unlock(&task->lock);
}

void cli_task_start(struct cli_task *task)
{
    pthread_mutex_init(&task->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&task->woken, &monotonic);
    pthread_cond_init(&task->progressed, &monotonic);
    task->thread.run = run_rounds;
    task->thread.context = task;
    cli_thread_start(&task->thread);
}

static uint64_t ask_for_round(struct cli_task *task)
{
    pthread_cond_signal(&task->woken);
    return task->wanted = task->begun + 1;
}

void cli_task_wake(struct cli_task *task)
{
    cli_task_catch_up(task, 0);
}

bool cli_task_catch_up(struct cli_task *task, int64_t deadline_ns)
{
    pthread_mutex_lock(&task->lock);
    const uint64_t round = ask_for_round(task);
    while (task->finished < round && cli_now_ns() < deadline_ns)
        await(task, &task->progressed, deadline_ns);
    const bool has_caught_up = task->finished >= round;
    pthread_mutex_unlock(&task->lock);
    return has_caught_up;
}

bool cli_task_stop(struct cli_task *task, int64_t deadline_ns)
{
    pthread_mutex_lock(&task->lock);
    task->is_stopping = true;
    ask_for_round(task);
    pthread_mutex_unlock(&task->lock);
    return cli_thread_join(&task->thread, deadline_ns);
}
