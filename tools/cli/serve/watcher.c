#include "serve/watcher.h"

#include "base/compiler.h"
#include "report/ledger/locate.h"
#include "serve/poller.h"
#include "serve/processes.h"
#include "serve/recorder.h"

#include <unistd.h>

#define LEAST_PAUSE_NS      (200 * CLI_NS_PER_MS)
#define LEAST_FULL_PAUSE_NS (2 * NMT_NS_PER_SECOND)
/* So long may a process take to get its ledger after a fork or an exec, and to load its modules. */
#define SETUP_NS (3 * NMT_NS_PER_SECOND)

/* For each nanosecond of CPU time that a round takes. */
enum { PAUSE_FACTOR = 25, FULL_PAUSE_FACTOR = 50 };

struct listed {
    pid_t pid;
    bool has_file; /* it is in the table, and holds the ledger that we have open */
    int64_t new_until_ns;
};

typedef NMT_ARRAY(struct listed) listing;
typedef NMT_ARRAY(struct cli_key) keys;

struct round {
    int64_t now_ns;
    bool is_full, has_added;
    listing pids; /* in rising order, as /proc lists them */
    keys dead;    /* the dead ledgers that have been dealt with */
};

static struct round last;
static int64_t last_full_ns, next_full_ns;

static int compare_listed(const void *a, const void *b)
{
    return NMT_ORDER(((const struct listed *)a)->pid, ((const struct listed *)b)->pid);
}

static struct listed *find_pid(const listing *pids, pid_t pid)
{
    return pids->count > 0 ? bsearch(&(struct listed){.pid = pid}, pids->at, pids->count,
                                     sizeof *pids->at, compare_listed)
                           : NULL;
}

static void list_pid(pid_t pid, void *context)
{
    struct round *round = context;
    const struct listed *known = find_pid(&last.pids, pid);
    (void)nmt_array_push(&round->pids,
                         (struct listed){pid, .new_until_ns = known != NULL
                                                                  ? known->new_until_ns
                                                                  : round->now_ns + SETUP_NS});
}

static void hold_files(struct cli_process *process)
{
    struct nmt_ledger_file file = *cli_process_ledger(process);
    if (cli_recorder_is_on())
        cli_holdings_renew(&process->holdings, &file);
}

/* Short of descriptors, a process is read from its memory, like one that has no file. */
static void set_ledger(struct cli_process *process, struct nmt_ledger_file *file)
{
    if (file->fd >= 0 && !cli_may_hold(file->fd))
        nmt_ledger_file_close(file);
    cli_process_set_ledger(process, file);
    if (cli_process_ledger(process) != NULL)
        hold_files(process);
}

static struct nmt_ledger_header header_now(const struct nmt_ledger_file *file)
{
    struct nmt_ledger_header header = file->header;
    if (file->fd >= 0)
        (void)!pread(file->fd, &header, sizeof header, 0);
    return header;
}

static void end_process(struct cli_process *process)
{
    const struct nmt_ledger_file *file = cli_process_ledger(process);
    const struct nmt_ledger_header header = header_now(file);
    process->has_exited = header.flags & NMT_LEDGER_EXITED;
    process->peak_bytes = header.peak_bytes;
    struct stat status;
    process->ledger_bytes = fstat(file->fd, &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
    if (cli_recorder_wants(file, &header)) {
        process->state = CLI_ENDED;
        cli_task_wake(&cli_recorder_task);
    } else {
        cli_table_remove(process);
        cli_process_let_go(process);
    }
}

/* A ledger is unlocked by an exec, and at an end. Not every exec leaves a flag. */
static void check_unlocked(struct round *round, struct cli_process *process, struct listed *listed)
{
    const struct nmt_ledger_file *old = cli_process_ledger(process);
    const uint32_t flags = header_now(old).flags & (NMT_LEDGER_EXITED | NMT_LEDGER_REPLACED);
    if (process->state == CLI_RUNNING)
        process->unlocked_ns = round->now_ns;
    process->state = CLI_UNLOCKED;
    if (listed == NULL || flags == NMT_LEDGER_EXITED ||
        round->now_ns - process->unlocked_ns > SETUP_NS ||
        !nmt_proc_has_identity(listed->pid, &old->identity) ||
        nmt_proc_live_thread(listed->pid) == 0)
        return end_process(process);
    listed->new_until_ns = round->now_ns + SETUP_NS;
}

static void check_process(struct round *round, struct cli_process *process)
{
    if (process->state == CLI_ENDED)
        return;
    const struct nmt_ledger_file *file = cli_process_ledger(process);
    if (file == NULL) /* for lack of memory; it will be found again */
        return cli_table_remove(process);
    struct listed *listed = find_pid(&round->pids, file->known_pid);
    /* One that has no file has no lock either, but each full round finds it while it is tracked. */
    if (file->fd >= 0 ? !nmt_ledger_file_is_running(file)
                      : listed == NULL || process->found_ns < last_full_ns)
        return check_unlocked(round, process, listed);
    if (listed != NULL)
        listed->has_file = file->fd >= 0;
    if (round->is_full || (listed != NULL && listed->new_until_ns > round->now_ns))
        hold_files(process);
}

static struct cli_process *find_process(struct cli_key key)
{
    cli_rcu_read_begin();
    struct cli_process *process = cli_entry_hold(cli_table_find(&cli_processes, key));
    cli_rcu_read_end();
    return process;
}

/* Returns a reference, or NULL. */
static struct cli_process *add_process(struct nmt_ledger_file *file)
{
    struct cli_process *process = calloc(1, sizeof *process);
    if (process == NULL)
        return NULL;
    const struct cli_key key = cli_process_key(file);
    process->id = key.first;
    process->state = CLI_UNLOCKED;
    process->proportional_bytes = NMT_UNKNOWN;
    set_ledger(process, file);
    cli_table_add(&cli_processes, process, key);
    return cli_entry_hold(process); /* only this thread removes one that has not ended */
}

/* The file that we hold serves for as long as it is locked, even after its removal. */
static bool holds_live_file(const struct cli_process *process)
{
    const struct nmt_ledger_file *file = cli_process_ledger(process);
    return file != NULL && file->fd >= 0 && nmt_ledger_file_is_running(file);
}

static void take_live_ledger(struct round *round, struct nmt_ledger_file *file)
{
    struct cli_process *process = find_process(cli_process_key(file));
    if (process == NULL)
        process = add_process(file);
    else if (process->state != CLI_ENDED && !holds_live_file(process))
        set_ledger(process, file);
    if (process == NULL)
        return;
    process->found_ns = round->now_ns;
    if (process->state == CLI_UNLOCKED) {
        process->state = CLI_RUNNING;
        round->has_added = true;
    }
    cli_entry_release(process);
}

static bool has_key(const keys *all, struct cli_key key)
{
    NMT_EACH (each, *all) {
        if (each->first == key.first && each->second == key.second)
            return true;
    }
    return false;
}

static void take_dead_ledger(struct round *round, struct nmt_ledger_file *file)
{
    const struct cli_key key = cli_process_key(file);
    if ((file->header.flags & NMT_LEDGER_EXITED) || !cli_recorder_is_on())
        return;
    struct cli_process *process = find_process(key);
    if (process == NULL && nmt_array_push(&round->dead, key) && !has_key(&last.dead, key) &&
        (process = add_process(file)) != NULL && cli_process_ledger(process) != NULL)
        end_process(process);
    cli_entry_release(process);
}

static void take_ledger(struct nmt_ledger_file *file, void *round)
{
    if (nmt_ledger_file_live_pid(file) != 0)
        take_live_ledger(round, file);
    else if (!nmt_ledger_file_is_running(file) && ((struct round *)round)->is_full)
        take_dead_ledger(round, file);
}

static void look_at_new_pids(struct round *round)
{
    NMT_EACH (listed, round->pids) {
        struct nmt_ledger_file file;
        if (!listed->has_file && listed->new_until_ns > round->now_ns &&
            nmt_locate_listed_ledger(listed->pid, &file)) {
            take_ledger(&file, round);
            nmt_ledger_file_close(&file);
        }
    }
}

static int64_t watch(void)
{
    static int64_t pause_ns = LEAST_PAUSE_NS;
    struct round round = {.now_ns = cli_now_ns()};
    const int64_t began_cpu_ns = cli_cpu_ns();
    round.is_full = round.now_ns >= next_full_ns;
    nmt_proc_each(list_pid, &round);
    const cli_entries processes = cli_table_hold_all(&cli_processes);
    NMT_EACH (process, processes)
        check_process(&round, *process);
    cli_entries_release(processes);
    if (round.is_full) {
        nmt_each_ledger(take_ledger, &round);
        last_full_ns = round.now_ns;
        next_full_ns = cli_now_ns() + NMT_MAX(LEAST_FULL_PAUSE_NS,
                                              FULL_PAUSE_FACTOR * (cli_cpu_ns() - began_cpu_ns));
        free(last.dead.at);
    } else {
        look_at_new_pids(&round);
        pause_ns = NMT_MIN(NMT_MAX(LEAST_PAUSE_NS, PAUSE_FACTOR * (cli_cpu_ns() - began_cpu_ns)),
                           LEAST_FULL_PAUSE_NS);
        round.dead = last.dead;
    }
    free(last.pids.at);
    last = round;
    if (round.has_added)
        cli_poller_notice_additions();
    return pause_ns;
}

struct cli_task cli_watcher_task = {.round = watch, .thread = {"nmt-watcher"}};
