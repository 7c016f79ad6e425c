/* Threads that answer one kind of request, with a bound on those that wait, and on the answers that
 * slow clients have yet to take. Past either, a request is told to come back later. */
#ifndef NMT_CLI_SERVE_WORKERS_H
#define NMT_CLI_SERVE_WORKERS_H

#include "serve/http.h"
#include "serve/task.h"

enum {
    CLI_WORKERS = 2,
    CLI_MOST_WAITING = 32,
};

/* Set the first three members. */
struct cli_workers {
    const char *name;
    bool is_background;
    enum cli_http_status (*work)(struct cli_exchange *exchange);

    struct cli_thread threads[CLI_WORKERS];
    pthread_mutex_t lock;
    pthread_cond_t has_news;
    struct cli_job {
        struct cli_exchange *exchange;
        int64_t queued_ns;
    } queue[CLI_MOST_WAITING];
    size_t first, count;
    bool is_stopping;
    _Atomic size_t unsent_bytes;
};

void cli_workers_start(struct cli_workers *workers);
/* The exchange will be answered, perhaps before this returns. */
void cli_workers_submit(struct cli_workers *workers, struct cli_exchange *exchange);
/* Refuses what has not begun, and waits for the rest. False if some is still being made at the
 * deadline. */
bool cli_workers_stop(struct cli_workers *workers, int64_t deadline_ns);

#endif
