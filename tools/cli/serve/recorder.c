#include "serve/recorder.h"

#include "base/compiler.h"
#include "cli.h"
#include "run/watch.h"
#include "serve/kept.h"
#include "serve/processes.h"

#include <malloc.h>

#define LEAST_LIFE_NS    (10 * NMT_NS_PER_SECOND) /* of a process whose exit is of interest */
#define TENDING_PAUSE_NS (10 * NMT_NS_PER_SECOND)
#define READING_PAUSE_NS (2 * NMT_NS_PER_SECOND)

enum { MOST_LAST_BYTES = 64 << 20 }; /* in the snapshots of running processes that have no file */

static int64_t most_kept_bytes, last_bytes;
static _Atomic int64_t dropped_count;

/* Work that can be left out may take a twentieth of a CPU, and ten seconds of it at a stretch. */
struct allowance {
    int64_t paid_until_ns;
};

static struct allowance for_exits, for_readings;

static bool allows(struct allowance allowance)
{
    return allowance.paid_until_ns <= cli_now_ns() + 200 * NMT_NS_PER_SECOND;
}

static void charge(struct allowance *allowance, int64_t began_cpu_ns)
{
    allowance->paid_until_ns =
        NMT_MAX(allowance->paid_until_ns, cli_now_ns()) + 20 * (cli_cpu_ns() - began_cpu_ns);
}

bool cli_recorder_is_on(void)
{
    return most_kept_bytes > 0;
}

int64_t cli_recorder_dropped(void)
{
    return dropped_count;
}

bool cli_recorder_wants(const struct nmt_ledger_file *file, const struct nmt_ledger_header *header)
{
    if (!cli_recorder_is_on() || (header->flags & NMT_LEDGER_REPLACED))
        return false;
    const bool ends_container = file->identity.pid == 1;
    return !(header->flags & NMT_LEDGER_EXITED) || ends_container ||
           nmt_clock_ns(CLOCK_REALTIME) - (int64_t)header->started_unix_ns >= LEAST_LIFE_NS;
}

static struct nmt_snapshot *take_last(struct cli_process *process)
{
    struct nmt_snapshot *last = process->last;
    last_bytes -= last != NULL ? cli_snapshot_bytes(last) : 0;
    process->last = NULL;
    return last;
}

/* A ledger that outlives its process is found again by the next server. */
static bool is_kept(const struct cli_process *process, const struct nmt_ledger_file *file)
{
    const struct cli_key key = cli_kept_key(process->id, (int64_t)file->header.started_unix_ns);
    cli_rcu_read_begin();
    const bool is_found = cli_table_find(&cli_kept_processes, key) != NULL;
    cli_rcu_read_end();
    return is_found;
}

/* Adds what only /proc knew. */
static void recall(const struct cli_process *process, struct nmt_snapshot *snapshot,
                   char cgroup[PATH_MAX])
{
    cli_rcu_read_begin();
    const struct cli_figures *figures = process->figures;
    if (figures != NULL && figures->is_readable) {
        struct nmt_process *ended = &snapshot->process;
        if (*ended->title == '\0' && strcmp(figures->title, ended->command) != 0)
            ended->title = nmt_snapshot_text(snapshot, figures->title);
        nmt_format_path(cgroup, "%s", figures->cgroup);
    }
    cli_rcu_read_end();
}

static void record(struct cli_process *process)
{
    const int64_t began_cpu_ns = cli_cpu_ns();
    struct cli_watched watched = {*cli_process_ledger(process), take_last(process)};
    struct nmt_snapshot *snapshot = NULL;
    struct nmt_error error;
    if (!is_kept(process, &watched.file) &&
        (!process->has_exited || process->is_awaited || allows(for_exits))) {
        snapshot = cli_watched_read(&watched, &process->holdings.symbols, &error);
        if (snapshot == NULL && watched.file.fd >= 0 && watched.file.header.magic != 0)
            cli_note("cannot keep process %s: %s", nmt_id_text(process->id).text, error.text);
    }
    nmt_snapshot_destroy(watched.last);
    cli_process_let_go(process);
    if (snapshot != NULL) {
        char cgroup[PATH_MAX] = "";
        recall(process, snapshot, cgroup);
        cli_kept_add(snapshot, cgroup);
    }
    if (process->has_exited)
        charge(&for_exits, began_cpu_ns);
    cli_table_remove(process);
}

/* A child that has yet to allocate has its parent's header, and nothing of its own to lose. */
static bool has_only_memory(const struct cli_process *process)
{
    cli_rcu_read_begin();
    const struct nmt_ledger_file *file = cli_process_ledger(process);
    const bool has_no_file = file != NULL && (file->fd < 0 ? file->header.pid == file->identity.pid
                                                           : file->header.magic == 0);
    cli_rcu_read_end();
    return has_no_file;
}

static void read_from_memory(struct cli_process *process)
{
    const int64_t began_cpu_ns = cli_cpu_ns();
    struct nmt_ledger_file file;
    struct nmt_symbols symbols = {0};
    process->last_read_ns = cli_now_ns();
    if (!cli_process_open_ledger(process, &file))
        return;
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(&file, &symbols, &(struct nmt_error){0});
    /* One that ended meanwhile may have lost its names. */
    if (snapshot != NULL && nmt_ledger_file_is_running(&file)) {
        nmt_snapshot_destroy(take_last(process));
        if (last_bytes > 0 && last_bytes + cli_snapshot_bytes(snapshot) > MOST_LAST_BYTES) {
            nmt_snapshot_destroy(snapshot);
            snapshot = nmt_ledger_file_read(&file, NULL, &(struct nmt_error){0});
        }
        last_bytes += snapshot != NULL ? cli_snapshot_bytes(snapshot) : 0;
        process->last = snapshot;
    } else {
        nmt_snapshot_destroy(snapshot);
    }
    nmt_symbols_free(&symbols);
    nmt_ledger_file_close(&file);
    charge(&for_readings, began_cpu_ns);
}

/* A process that has ended. Its place in the order must hold still during a sort. */
struct waiting {
    struct cli_process *process;
    bool is_awaited;
};

typedef NMT_ARRAY(struct waiting) backlog;

static int most_urgent_first(const void *a, const void *b)
{
    const struct waiting *one = a, *other = b;
    return NMT_ORDER(other->is_awaited, one->is_awaited)
               ?: NMT_ORDER(one->process->has_exited, other->process->has_exited)
               ?: NMT_ORDER(other->process->peak_bytes, one->process->peak_bytes);
}

/* Processes can die faster than they are written, and each holds on to its ledger's storage and to
 * its file systems. So no more may wait than could be kept. */
static void record_most_urgent(backlog *ended)
{
    nmt_array_sort(ended, most_urgent_first);
    int64_t bytes = 0;
    for (size_t i = 1; i < ended->count; i++) {
        struct cli_process *process = ended->at[i].process;
        bytes += process->ledger_bytes;
        if (!ended->at[i].is_awaited && (i >= CLI_MOST_KEPT || bytes > most_kept_bytes)) {
            dropped_count++;
            cli_process_let_go(process);
            cli_table_remove(process);
        }
    }
    record(ended->at[0].process);
}

/* One process a round, since a more urgent one may turn up. */
static int64_t record_one(void)
{
    static int64_t next_tending_ns;
    if (!cli_recorder_is_on())
        return 3600 * NMT_NS_PER_SECOND;
    if (cli_now_ns() >= next_tending_ns) {
        cli_kept_tend();
        malloc_trim(0);
        next_tending_ns = cli_now_ns() + TENDING_PAUSE_NS;
    }
    backlog ended = {0};
    struct cli_process *unread = NULL;
    const cli_entries processes = cli_table_hold_all(&cli_processes);
    last_bytes = 0; /* the watcher may have removed some */
    NMT_EACH (each, processes) {
        struct cli_process *process = *each;
        last_bytes += process->last != NULL ? cli_snapshot_bytes(process->last) : 0;
        if (process->state == CLI_ENDED)
            (void)nmt_array_push(&ended, (struct waiting){process, process->is_awaited});
        else if (!has_only_memory(process))
            nmt_snapshot_destroy(take_last(process));
        else if (cli_now_ns() - process->last_read_ns > READING_PAUSE_NS && allows(for_readings) &&
                 (unread == NULL || process->last_read_ns < unread->last_read_ns))
            unread = process;
    }
    if (ended.count > 0)
        record_most_urgent(&ended);
    else if (unread != NULL)
        read_from_memory(unread);
    cli_entries_release(processes);
    free(ended.at);
    return ended.count > 0 ? 0 : unread != NULL ? 1 : READING_PAUSE_NS / 4;
}

struct cli_task cli_recorder_task = {.round = record_one,
                                     .thread = {"nmt-recorder", .is_background = true}};

void cli_recorder_start(const char *folder, int64_t most_bytes)
{
    most_kept_bytes = most_bytes;
    cli_kept_open(folder, most_bytes);
    cli_task_start(&cli_recorder_task);
}
