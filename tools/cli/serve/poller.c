#include "serve/poller.h"

#include "base/compiler.h"
#include "serve/processes.h"

#define QUICK_ROUND_NS (10 * CLI_NS_PER_MS)
#define LEAST_PAUSE_NS (2 * NMT_NS_PER_SECOND)

enum { PAUSE_FACTOR = 25 }; /* for each nanosecond of CPU time that a round takes */

static const struct nmt_render_options *options;
static atomic_bool is_quick = true, wants_round;

static const char *kept_text(struct cli_figures *figures, const char *text)
{
    return nmt_texts_intern(&figures->series.texts, text) ?: "";
}

static void describe(struct cli_process *process, const struct nmt_snapshot *snapshot, pid_t thread,
                     struct cli_figures *figures)
{
    char cgroup[PATH_MAX];
    nmt_proc_cgroup(thread, cgroup);
    const int64_t *values = snapshot->categories.at[NMT_ALL].values;
    const struct nmt_kernel_figures kernel = {cgroup, nmt_proc_resident_bytes(thread),
                                              process->proportional_bytes};
    figures->title = kept_text(figures, nmt_process_title(&snapshot->process));
    figures->program = kept_text(figures, basename(snapshot->process.executable));
    figures->cgroup = kept_text(figures, cgroup);
    figures->live_bytes = values[NMT_METRIC_LIVE_BYTES];
    figures->committed_bytes = values[NMT_METRIC_COMMITTED];
    figures->resident_bytes = kernel.resident_bytes;
    figures->parent_pid = nmt_proc_parent(thread);
    figures->is_readable = nmt_series_collect(&figures->series, snapshot, &kernel, options);
}

/* symbols is NULL if summaries will do. */
static void read_process(struct cli_process *process, struct nmt_symbols *symbols)
{
    struct nmt_ledger_file file;
    struct cli_figures *figures = calloc(1, sizeof *figures);
    if (figures == NULL || !cli_process_open_ledger(process, &file))
        return free(figures);
    figures->read_ns = cli_now_ns();
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(&file, symbols, &(struct nmt_error){0});
    if (snapshot != NULL)
        describe(process, snapshot, nmt_proc_live_thread(file.known_pid), figures);
    /* What /proc said of a process that has just ended would make new series. */
    if (nmt_ledger_file_is_running(&file)) {
        figures->is_readable =
            snapshot != NULL && figures->is_readable &&
            cli_counters_apply(&process->counters, &figures->series, &snapshot->process);
        cli_process_set_figures(process, figures);
    } else {
        nmt_series_free(&figures->series);
        free(figures);
    }
    nmt_snapshot_destroy(snapshot);
    nmt_ledger_file_close(&file);
}

static int64_t poll_processes(void)
{
    static int64_t next_round_ns;
    const bool reads_all = atomic_exchange(&wants_round, false) || cli_now_ns() >= next_round_ns;
    const int64_t began_cpu_ns = cli_cpu_ns();
    struct nmt_symbols symbols = {0};
    const cli_entries processes = cli_table_hold_all(&cli_processes);
    NMT_EACH (each, processes) {
        struct cli_process *process = *each;
        if (process->state == CLI_RUNNING && (reads_all || process->figures == NULL))
            read_process(process, nmt_render_needs_detail(options) ? &symbols : NULL);
    }
    cli_entries_release(processes);
    nmt_symbols_free(&symbols);
    const int64_t cost_ns = cli_cpu_ns() - began_cpu_ns;
    if (reads_all) {
        is_quick = cost_ns < QUICK_ROUND_NS;
        next_round_ns = cli_now_ns() + NMT_MAX(LEAST_PAUSE_NS, PAUSE_FACTOR * cost_ns);
    }
    return NMT_MAX(next_round_ns - cli_now_ns(), 1);
}

/* The walk holds the process's lock on its mappings, so each process is spared 99.5% of the time.
 */
static int64_t measure_proportional_sizes(void)
{
    enum { SPARING_FACTOR = 200, PAUSE_MS_PER_PROCESS = 20 };
    const cli_entries processes = cli_table_hold_all(&cli_processes);
    const int64_t least_pause_ns = NMT_MAX(
        5 * NMT_NS_PER_SECOND, (int64_t)processes.count * PAUSE_MS_PER_PROCESS * CLI_NS_PER_MS);
    NMT_EACH (each, processes) {
        struct cli_process *process = *each;
        if (process->state != CLI_RUNNING || cli_now_ns() < process->next_measure_ns)
            continue;
        const int64_t began_cpu_ns = cli_cpu_ns();
        process->proportional_bytes =
            nmt_proc_proportional_bytes(nmt_proc_live_thread((pid_t)process->id));
        process->next_measure_ns =
            cli_now_ns() + NMT_MAX(least_pause_ns, SPARING_FACTOR * (cli_cpu_ns() - began_cpu_ns));
    }
    cli_entries_release(processes);
    return NMT_NS_PER_SECOND;
}

struct cli_task cli_poller_task = {.round = poll_processes, .thread = {"nmt-poller"}};
struct cli_task cli_proportional_task = {.round = measure_proportional_sizes,
                                         .thread = {"nmt-pss"}};

void cli_poller_start(const struct nmt_render_options *row_options)
{
    options = row_options;
    cli_task_start(&cli_poller_task);
    cli_task_start(&cli_proportional_task);
}

void cli_poller_notice_additions(void)
{
    cli_task_wake(&cli_poller_task);
}

bool cli_poller_is_quick(void)
{
    return is_quick;
}

void cli_poller_refresh(int64_t deadline_ns)
{
    wants_round = true;
    cli_task_catch_up(&cli_poller_task, deadline_ns);
}
