#include "serve/workers.h"

#include <poll.h>

enum { MOST_UNSENT_BYTES = 128 << 20 };

static enum cli_http_status refusal(struct cli_exchange *exchange, const char *why)
{
    nmt_fail(&exchange->error, "%s; try again later", why);
    return CLI_HTTP_BUSY;
}

/* Some clients close their half as soon as they have asked, so it counts only after a long wait. */
static bool has_given_up(struct cli_job job)
{
    struct pollfd socket = {job.exchange->socket, .events = POLLRDHUP};
    return cli_now_ns() - job.queued_ns > NMT_NS_PER_SECOND && poll(&socket, 1, 0) > 0;
}

static enum cli_http_status do_job(struct cli_workers *workers, struct cli_job job)
{
    if (workers->unsent_bytes > MOST_UNSENT_BYTES)
        return refusal(job.exchange, "other clients have yet to read their answers");
    if (has_given_up(job))
        return refusal(job.exchange, "the connection was closed");
    job.exchange->unsent_bytes = &workers->unsent_bytes;
    return workers->work(job.exchange);
}

static void do_jobs(void *context)
{
    struct cli_workers *workers = context;
    pthread_mutex_lock(&workers->lock);
    while (workers->count > 0 || !workers->is_stopping) {
        if (workers->count == 0) {
            pthread_cond_wait(&workers->has_news, &workers->lock);
            continue;
        }
        const struct cli_job job = workers->queue[workers->first];
        workers->first = (workers->first + 1) % CLI_MOST_WAITING;
        workers->count--;
        const bool is_stopping = workers->is_stopping;
        pthread_mutex_unlock(&workers->lock);
        job.exchange->answer(job.exchange, is_stopping
                                               ? refusal(job.exchange, "the server is stopping")
                                               : do_job(workers, job));
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
}

void cli_workers_start(struct cli_workers *workers)
{
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->has_news, NULL);
    for (size_t i = 0; i < CLI_WORKERS; i++) {
        workers->threads[i] =
            (struct cli_thread){workers->name, workers->is_background, do_jobs, .context = workers};
        cli_thread_start(&workers->threads[i]);
    }
}

void cli_workers_submit(struct cli_workers *workers, struct cli_exchange *exchange)
{
    pthread_mutex_lock(&workers->lock);
    const char *obstacle = workers->is_stopping                 ? "the server is stopping"
                           : workers->count == CLI_MOST_WAITING ? "too many requests are waiting"
                                                                : NULL;
    if (obstacle == NULL) {
        workers->queue[(workers->first + workers->count++) % CLI_MOST_WAITING] =
            (struct cli_job){exchange, cli_now_ns()};
        pthread_cond_signal(&workers->has_news);
    }
    pthread_mutex_unlock(&workers->lock);
    if (obstacle != NULL)
        exchange->answer(exchange, refusal(exchange, obstacle));
}

bool cli_workers_stop(struct cli_workers *workers, int64_t deadline_ns)
{
    pthread_mutex_lock(&workers->lock);
    workers->is_stopping = true;
    pthread_cond_broadcast(&workers->has_news);
    pthread_mutex_unlock(&workers->lock);
    bool has_stopped = true;
    for (size_t i = 0; i < CLI_WORKERS; i++)
        has_stopped &= cli_thread_join(&workers->threads[i], deadline_ns);
    while (workers->unsent_bytes > 0 && cli_now_ns() < deadline_ns)
        poll(NULL, 0, 10);
    return has_stopped;
}
