#include "serve/listings.h"

#include "base/compiler.h"
#include "report/format/json_values.h"
#include "report/format/names.h"
#include "serve/kept.h"
#include "serve/recorder.h"

#include <inttypes.h>

enum { MOST_EXPORTED = 256 };

static int64_t footprint(const struct cli_figures *figures)
{
    return NMT_MAX(figures->live_bytes, figures->committed_bytes);
}

static int largest_first(const void *a, const void *b)
{
    const struct cli_counted *one = a, *other = b;
    return NMT_ORDER(footprint(other->figures), footprint(one->figures))
               ?: NMT_ORDER(other->figures->live_bytes, one->figures->live_bytes)
               ?: NMT_ORDER(one->id, other->id);
}

struct cli_census cli_take_census(struct nmt_page *page)
{
    struct cli_census census = {0};
    CLI_TABLE_EACH (const struct cli_process, process, &cli_processes) {
        const struct cli_figures *figures = process->state == CLI_RUNNING ? process->figures : NULL;
        if (figures != NULL && figures->is_readable)
            nmt_page_push(page, &census.readable, (struct cli_counted){process->id, figures});
        else
            census.unreadable += figures != NULL;
    }
    nmt_array_sort(&census.readable, largest_first);
    return census;
}

static void print_head(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP %s %s.\n# TYPE %s gauge\n", name, help, name);
}

static void print_kept(FILE *out)
{
    static const char *const places[] = {"disk", "memory"};
    int64_t counts[2] = {0}, bytes[2] = {0};
    CLI_TABLE_EACH (const struct cli_kept, kept, &cli_kept_processes) {
        counts[kept->snapshot != NULL]++;
        bytes[kept->snapshot != NULL] += kept->bytes;
    }
    print_head(out, "nmt_kept_processes", "Ended processes whose last state is kept, by where");
    for (int i = 0; i < 2; i++)
        fprintf(out, "nmt_kept_processes{place=\"%s\"} %" PRId64 "\n", places[i], counts[i]);
    print_head(out, "nmt_kept_bytes", "The room that they take");
    for (int i = 0; i < 2; i++)
        fprintf(out, "nmt_kept_bytes{place=\"%s\"} %" PRId64 "\n", places[i], bytes[i]);
    fprintf(out,
            "# HELP nmt_dropped_processes_total Ended processes that came too fast to be kept.\n"
            "# TYPE nmt_dropped_processes_total counter\n"
            "nmt_dropped_processes_total %" PRId64 "\n",
            cli_recorder_dropped());
}

bool cli_list_metrics(struct cli_exchange *exchange, const struct nmt_render_options *options)
{
    FILE *out = exchange->body;
    struct nmt_page page = {0};
    cli_rcu_read_begin();
    const struct cli_census census = cli_take_census(&page);
    const size_t exported = NMT_MIN(census.readable.count, MOST_EXPORTED);
    const struct nmt_series_list *lists[MOST_EXPORTED];
    int64_t now_ns = cli_now_ns(), oldest_ns = now_ns;
    for (size_t i = 0; i < exported; i++) {
        lists[i] = &census.readable.at[i].figures->series;
        oldest_ns = NMT_MIN(oldest_ns, census.readable.at[i].figures->read_ns);
    }
    nmt_series_print(out, lists, exported, options);
    print_head(out, "nmt_processes", "Running tracked processes, by whether their series are here");
    fprintf(out,
            "nmt_processes{state=\"exported\"} %zu\n"
            "nmt_processes{state=\"omitted\"} %zu\n"
            "nmt_processes{state=\"unreadable\"} %zu\n",
            exported, census.readable.count - exported, census.unreadable);
    print_head(out, "nmt_age_seconds", "How long ago the oldest of these figures were read");
    fprintf(out, "nmt_age_seconds %.3f\n", (double)(now_ns - oldest_ns) / NMT_NS_PER_SECOND);
    print_kept(out);
    cli_rcu_read_end();
    free(census.readable.at);
    return nmt_page_close(&page, &exchange->error);
}

/* In the form of Prometheus's HTTP service discovery, which profilers' agents share. */
bool cli_list_targets(struct cli_exchange *exchange, const struct nmt_render_options *options)
{
    (void)options;
    struct nmt_page page = {0};
    json_t *targets = json_array();
    cli_rcu_read_begin();
    const struct cli_census census = cli_take_census(&page);
    NMT_EACH (process, census.readable) {
        const struct nmt_id_text pid = nmt_id_text(process->id);
        nmt_json_append(&page, targets,
                        json_pack("{s[o] s{ss ss ss ss}}", "targets",
                                  nmt_json_name(&page, exchange->host), "labels", "__param_pid",
                                  pid.text, "pid", pid.text, "program",
                                  nmt_name_printable(&page, process->figures->program), "cgroup",
                                  nmt_name_printable(&page, process->figures->cgroup)));
    }
    cli_rcu_read_end();
    page.out_of_memory |= json_dumpf(targets, exchange->body, JSON_INDENT(2)) != 0;
    json_decref(targets);
    free(census.readable.at);
    return nmt_page_close(&page, &exchange->error);
}
