#include "serve/routes.h"

#include "base/compiler.h"
#include "serve/listings.h"
#include "serve/poller.h"
#include "serve/reports.h"
#include "serve/watcher.h"
#include "serve/workers.h"

#include <malloc.h>

#define HTML "text/html; charset=utf-8"

static const struct route {
    const char *path, *content_type;
    cli_listing *list;                /* or NULL, for a report */
    struct nmt_render_options report; /* how that is rendered */
} routes[] = {
    {"/", HTML, .list = cli_list_index},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", .list = cli_list_metrics},
    {"/targets", "application/json", .list = cli_list_targets},
    {"/debug/pprof/heap", "application/octet-stream", .report = {.format = NMT_FORMAT_PPROF}},
    {"/debug/pprof/allocs", "application/octet-stream",
     .report = {.format = NMT_FORMAT_PPROF, .metric = NMT_METRIC_TOTAL_BYTES}},
    {"/report", HTML, .report = {.format = NMT_FORMAT_HTML}},
};

static const struct nmt_render_options *options;

static const struct route *find_route(const struct cli_exchange *exchange)
{
    for (size_t i = 0; i < NMT_COUNT_OF(routes); i++) {
        if (strcmp(exchange->path, routes[i].path) == 0)
            return &routes[i];
    }
    return NULL;
}

/* It waits a moment for the newest figures, and otherwise takes those that are there. */
static enum cli_http_status answer_listing(struct cli_exchange *exchange)
{
    const int64_t began_ns = cli_now_ns();
    if (cli_poller_is_quick()) {
        cli_task_catch_up(&cli_watcher_task, began_ns + 5 * CLI_NS_PER_MS);
        cli_poller_refresh(began_ns + 20 * CLI_NS_PER_MS);
    }
    return find_route(exchange)->list(exchange, options) ? CLI_HTTP_OK : CLI_HTTP_FAILED;
}

static enum cli_http_status answer_report(struct cli_exchange *exchange)
{
    struct nmt_render_options report = find_route(exchange)->report;
    report.skips = options->skips;
    const enum cli_http_status status = cli_report(exchange, &report);
    malloc_trim(0);
    return status;
}

static struct cli_workers listers = {"nmt-lister", .work = answer_listing};
static struct cli_workers reporters = {"nmt-reporter", .is_background = true,
                                       .work = answer_report};

void cli_routes_start(const struct nmt_render_options *row_options)
{
    options = row_options;
    cli_workers_start(&listers);
    cli_workers_start(&reporters);
}

void cli_route(struct cli_exchange *exchange)
{
    const struct route *route = find_route(exchange);
    if (route == NULL) {
        nmt_fail(&exchange->error, "no such path; / lists them");
        return exchange->answer(exchange, CLI_HTTP_NOT_FOUND);
    }
    exchange->content_type = route->content_type;
    cli_workers_submit(route->list != NULL ? &listers : &reporters, exchange);
}

bool cli_routes_stop(int64_t deadline_ns)
{
    /* First, since a report that is stuck uses up all of the time. */
    const bool have_listers_stopped = cli_workers_stop(&listers, deadline_ns);
    return cli_workers_stop(&reporters, deadline_ns) && have_listers_stopped;
}
