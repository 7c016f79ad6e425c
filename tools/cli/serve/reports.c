#include "serve/reports.h"

#include "serve/kept.h"
#include "serve/processes.h"
#include "serve/recorder.h"
#include "serve/watcher.h"

#include <poll.h>
#include <strings.h>

#define MOST_WAIT_NS (30 * NMT_NS_PER_SECOND)

struct query {
    nmt_process_id id;
    uint64_t started_unix_ms; /* of a kept process; 0 for the last that had the id */
    bool is_tree;
};

static bool choose_only_process(struct query *query, struct nmt_error *error)
{
    cli_task_catch_up(&cli_watcher_task, cli_now_ns() + MOST_WAIT_NS);
    size_t count = 0;
    cli_rcu_read_begin();
    CLI_TABLE_EACH (const struct cli_process, process, &cli_processes) {
        if (process->state == CLI_RUNNING && count++ == 0)
            query->id = process->id;
    }
    cli_rcu_read_end();
    return count == 1 ||
           nmt_fail(error, "%zu processes are tracked; choose one with ?pid=PID (see /targets)",
                    count);
}

static bool is_one_of(const char *text, const char *word, const char *other_word)
{
    return strcasecmp(text, word) == 0 || strcasecmp(text, other_word) == 0;
}

static bool parse_query(struct cli_exchange *exchange, struct query *query)
{
    const char *started = exchange->started;
    if (started != NULL && (started[strspn(started, "0123456789")] != '\0' ||
                            (query->started_unix_ms = strtoull(started, NULL, 10)) == 0))
        return nmt_fail(&exchange->error, "started must be a number of milliseconds since 1970");
    const char *tree = exchange->tree ?: "0";
    query->is_tree = is_one_of(tree, "1", "true") || *tree == '\0';
    if (!query->is_tree && !is_one_of(tree, "0", "false"))
        return nmt_fail(&exchange->error, "tree must be 1 or 0");
    if (query->is_tree && started != NULL)
        return nmt_fail(&exchange->error, "started names one kept process, and no tree");
    if (exchange->pid == NULL)
        return choose_only_process(query, &exchange->error);
    query->id = nmt_id_parse(exchange->pid);
    return query->id != 0 || nmt_fail(&exchange->error, "pid must be a process's number");
}

/* NULL unless the process runs, has a ledger, or is kept on disk. */
static struct nmt_target *open_process(struct query query, struct nmt_error *error)
{
    const struct nmt_id_text name = nmt_id_text(query.id);
    struct nmt_target *target =
        (query.is_tree ? nmt_target_open_tree : nmt_target_open)(name.text, 0, error);
    /* A file that has a number for its name is not ours to serve. */
    if (target != NULL && nmt_target_identity(target) != NULL)
        return target;
    nmt_target_close(target);
    nmt_fail(error, "process %s is not tracked, or not ours to read", name.text);
    return NULL;
}

/* One that ends during the reading may take its files along. Then it is read from what was held. */
static struct nmt_snapshot *read_if_running(struct query query)
{
    struct nmt_error ignored; /* the next attempt says what is wrong */
    struct nmt_target *target = open_process(query, &ignored);
    struct nmt_snapshot *snapshot = target != NULL && nmt_target_is_running(target)
                                        ? nmt_target_read(target, NMT_READ_DETAIL, &ignored)
                                        : NULL;
    if (snapshot != NULL && !nmt_target_is_running(target)) {
        nmt_snapshot_destroy(snapshot);
        snapshot = NULL;
    }
    nmt_target_close(target);
    return snapshot;
}

/* Whether a process with this id is on its way from running to kept. That is then hurried. */
static bool hurry_recording(nmt_process_id id)
{
    bool is_under_way = false;
    cli_rcu_read_begin();
    CLI_TABLE_EACH (struct cli_process, process, &cli_processes) {
        if (process->id == id && process->state != CLI_RUNNING) {
            process->is_awaited = true;
            is_under_way = true;
        }
    }
    cli_rcu_read_end();
    return is_under_way;
}

/* Returns a reference, or NULL. */
static struct cli_kept *find_kept(struct query query)
{
    const int64_t deadline_ns = cli_now_ns() + MOST_WAIT_NS;
    cli_task_catch_up(&cli_watcher_task, deadline_ns);
    while (hurry_recording(query.id) && cli_now_ns() < deadline_ns)
        poll(NULL, 0, 10);
    struct cli_kept *last = NULL;
    cli_rcu_read_begin();
    CLI_TABLE_EACH (struct cli_kept, kept, &cli_kept_processes) {
        if (kept->id == query.id &&
            (query.started_unix_ms != 0
                 ? kept->entry.key.second == query.started_unix_ms
                 : last == NULL || kept->started_unix_ns > last->started_unix_ns))
            last = kept;
    }
    cli_entry_hold(last);
    cli_rcu_read_end();
    return last;
}

static enum cli_http_status render(struct cli_exchange *exchange,
                                   const struct nmt_snapshot *snapshot,
                                   const struct nmt_render_options *options)
{
    return snapshot != NULL && nmt_render(exchange->body, snapshot, options, &exchange->error)
               ? CLI_HTTP_OK
               : CLI_HTTP_FAILED;
}

/* Takes the target over. It may be NULL, with the error set. */
static enum cli_http_status render_target(struct cli_exchange *exchange, struct nmt_target *target,
                                          const struct nmt_render_options *options)
{
    if (target == NULL)
        return CLI_HTTP_NOT_FOUND;
    struct nmt_snapshot *snapshot = nmt_target_read(target, NMT_READ_DETAIL, &exchange->error);
    nmt_target_close(target);
    const enum cli_http_status status = render(exchange, snapshot, options);
    nmt_snapshot_destroy(snapshot);
    return status;
}

static bool is_later(struct nmt_target *target, const struct cli_kept *kept)
{
    const struct nmt_proc_identity *identity = nmt_target_identity(target);
    return !nmt_proc_is_same(identity, &kept->identity) &&
           nmt_proc_start_unix_ns(identity->start_ticks) > kept->started_unix_ns;
}

/* A dead process that is not kept may still have its ledger. */
static enum cli_http_status render_ended(struct cli_exchange *exchange, struct query query,
                                         const struct nmt_render_options *options)
{
    struct cli_kept *kept = find_kept(query);
    struct nmt_target *target = NULL;
    if (query.started_unix_ms == 0)
        target = open_process(query, &exchange->error);
    else
        nmt_fail(&exchange->error, "no such process is kept");
    enum cli_http_status status;
    if (kept == NULL || (target != NULL && is_later(target, kept))) {
        status = render_target(exchange, target, options);
    } else {
        nmt_target_close(target);
        status = kept->snapshot != NULL
                     ? render(exchange, kept->snapshot, options)
                     : render_target(exchange, nmt_target_open(kept->path, 0, &exchange->error),
                                     options);
    }
    cli_entry_release(kept);
    return status;
}

enum cli_http_status cli_report(struct cli_exchange *exchange,
                                const struct nmt_render_options *options)
{
    struct query query = {0};
    if (!parse_query(exchange, &query))
        return CLI_HTTP_BAD_REQUEST;
    if (query.is_tree)
        return render_target(exchange, open_process(query, &exchange->error), options);
    struct nmt_snapshot *snapshot = query.started_unix_ms == 0 ? read_if_running(query) : NULL;
    if (snapshot == NULL)
        return render_ended(exchange, query, options);
    const enum cli_http_status status = render(exchange, snapshot, options);
    nmt_snapshot_destroy(snapshot);
    return status;
}
