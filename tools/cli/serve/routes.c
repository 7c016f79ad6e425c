#include "serve/routes.h"

#include "base/compiler.h"
#include "report/format/json_values.h"
#include "report/format/names.h"
#include "report/target.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PROCESSES = 256 };

/* The largest of the running processes. */
struct census {
    enum nmt_read_level level;
    struct nmt_snapshot *at[MAX_PROCESSES];
    size_t count, omitted, unreadable;
};

static int64_t footprint(const struct nmt_snapshot *snapshot)
{
    const int64_t *values = snapshot->categories.at[NMT_ALL].values;
    return NMT_MAX(values[NMT_METRIC_LIVE_BYTES], values[NMT_METRIC_COMMITTED]);
}

static void count_in(struct nmt_target *target, void *context)
{
    struct census *census = context;
    struct nmt_error ignored;
    pid_t pid = nmt_target_live_pid(target);
    struct nmt_snapshot *snapshot =
        pid != 0 ? nmt_target_read(target, census->level, &ignored) : NULL;
    census->unreadable += pid != 0 && snapshot == NULL;
    if (snapshot == NULL)
        return;
    snapshot->process.pid = (uint32_t)pid; /* every container has a process 1 of its own */
    if (census->count < MAX_PROCESSES) {
        census->at[census->count++] = snapshot;
        return;
    }
    NMT_EACH (kept, *census) {
        if (footprint(*kept) < footprint(snapshot)) {
            struct nmt_snapshot *smaller = *kept;
            *kept = snapshot;
            snapshot = smaller;
        }
    }
    nmt_snapshot_destroy(snapshot);
    census->omitted++;
}

static void free_census(struct census *census)
{
    NMT_EACH (snapshot, *census)
        nmt_snapshot_destroy(*snapshot);
}

static enum cli_http_status status_of(bool succeeded)
{
    return succeeded ? CLI_HTTP_OK : CLI_HTTP_FAILED;
}

static enum cli_http_status get_metrics(struct cli_exchange *exchange,
                                        const struct nmt_render_options *options)
{
    struct census census = {.level = nmt_render_needs_detail(options) ? NMT_READ_DETAIL
                                                                      : NMT_READ_SUMMARY};
    nmt_target_each(count_in, &census);
    bool written = nmt_render_metrics(exchange->body, (const struct nmt_snapshot *const *)census.at,
                                      census.count, options, &exchange->error);
    fprintf(exchange->body,
            "# HELP nmt_processes Running tracked processes, by whether their series are here.\n"
            "# TYPE nmt_processes gauge\n"
            "nmt_processes{state=\"exported\"} %zu\n"
            "nmt_processes{state=\"omitted\"} %zu\n"
            "nmt_processes{state=\"unreadable\"} %zu\n",
            census.count, census.omitted, census.unreadable);
    free_census(&census);
    return status_of(written);
}

/* In the form of Prometheus's HTTP service discovery, which profilers' agents share. */
static enum cli_http_status get_targets(struct cli_exchange *exchange,
                                        const struct nmt_render_options *options)
{
    (void)options;
    struct census census = {.level = NMT_READ_SUMMARY};
    nmt_target_each(count_in, &census);
    struct nmt_page page = {0};
    json_t *targets = json_array();
    NMT_EACH (snapshot, census) {
        const struct nmt_process *process = &(*snapshot)->process;
        const char *pid = nmt_page_text(&page, "%u", process->pid);
        nmt_json_append(&page, targets,
                        json_pack("{s[o] s{ss ss ss}}", "targets",
                                  nmt_json_name(&page, exchange->host), "labels", "__param_pid",
                                  pid, "pid", pid, "program",
                                  nmt_name_base(&page, process->executable)));
    }
    page.out_of_memory |= json_dumpf(targets, exchange->body, JSON_INDENT(2)) != 0;
    json_decref(targets);
    free_census(&census);
    return status_of(nmt_page_close(&page, &exchange->error));
}

/* The query's PID, or that of the only process. */
static enum cli_http_status choose_process(struct cli_exchange *exchange, char *pid,
                                           size_t capacity)
{
    const char *asked = exchange->pid;
    if (asked != NULL) {
        snprintf(pid, capacity, "%s", asked);
        bool is_number = *asked != '\0' && strspn(pid, "0123456789") == strlen(asked);
        return is_number || nmt_fail(&exchange->error, "pid must be a number")
                   ? CLI_HTTP_OK
                   : CLI_HTTP_BAD_REQUEST;
    }
    struct census census = {.level = NMT_READ_SUMMARY};
    nmt_target_each(count_in, &census);
    if (census.count == 1)
        snprintf(pid, capacity, "%u", census.at[0]->process.pid);
    else
        nmt_fail(&exchange->error,
                 "%zu processes are tracked; choose one with ?pid=PID (see /targets)",
                 census.count + census.omitted);
    free_census(&census);
    return census.count == 1 ? CLI_HTTP_OK : CLI_HTTP_BAD_REQUEST;
}

static enum cli_http_status get_report(struct cli_exchange *exchange,
                                       const struct nmt_render_options *options)
{
    char pid[sizeof "2147483647"];
    enum cli_http_status status = choose_process(exchange, pid, sizeof pid);
    if (status != CLI_HTTP_OK)
        return status;
    struct nmt_target *target = nmt_target_open(pid, 0, &exchange->error);
    /* A file that has a number for its name is not ours to serve. */
    if (target == NULL || nmt_target_identity(target) == NULL) {
        nmt_target_close(target);
        nmt_fail(&exchange->error, "process %s is not tracked, or not ours to read", pid);
        return CLI_HTTP_NOT_FOUND;
    }
    struct nmt_snapshot *snapshot = nmt_target_read(target, NMT_READ_DETAIL, &exchange->error);
    nmt_target_close(target);
    bool written =
        snapshot != NULL && nmt_render(exchange->body, snapshot, options, &exchange->error);
    nmt_snapshot_destroy(snapshot);
    return status_of(written);
}

static enum cli_http_status get_index(struct cli_exchange *exchange,
                                      const struct nmt_render_options *options)
{
    (void)options;
    fputs("/metrics                     Prometheus metrics of all tracked processes\n"
          "/targets                     those processes, for HTTP service discovery\n"
          "/debug/pprof/heap?pid=PID    a pprof heap profile\n"
          "/debug/pprof/allocs?pid=PID  the same, with allocated bytes as its default\n"
          "/report?pid=PID              the HTML report\n",
          exchange->body);
    return CLI_HTTP_OK;
}

enum cli_http_status cli_route(struct cli_exchange *exchange,
                               const struct nmt_render_options *options)
{
    struct nmt_render_options metrics = *options;
    metrics.format = NMT_FORMAT_PROMETHEUS;
    const struct {
        const char *path, *content_type;
        enum cli_http_status (*get)(struct cli_exchange *, const struct nmt_render_options *);
        struct nmt_render_options options;
    } routes[] = {
        {"/", "text/plain; charset=utf-8", get_index, {0}},
        {"/metrics", "text/plain; version=0.0.4; charset=utf-8", get_metrics, metrics},
        {"/targets", "application/json", get_targets, {0}},
        {"/debug/pprof/heap", "application/octet-stream", get_report, {.format = NMT_FORMAT_PPROF}},
        {"/debug/pprof/allocs",
         "application/octet-stream",
         get_report,
         {.format = NMT_FORMAT_PPROF, .metric = NMT_METRIC_TOTAL_BYTES}},
        {"/report", "text/html; charset=utf-8", get_report, {.format = NMT_FORMAT_HTML}},
    };
    for (size_t i = 0; i < NMT_COUNT_OF(routes); i++) {
        if (strcmp(exchange->path, routes[i].path) == 0) {
            exchange->content_type = routes[i].content_type;
            return routes[i].get(exchange, &routes[i].options);
        }
    }
    nmt_fail(&exchange->error, "no such path; / lists them");
    return CLI_HTTP_NOT_FOUND;
}
