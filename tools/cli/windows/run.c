/* `nmt run` for programs that link nmt. They keep their ledgers in a folder of the run's own, from
 * which each goes into the recording once its process has ended. */
#include "leaks/suppressions.h"
#include "os.h"
#include "report/files.h"
#include "report/ledger/locate.h"
#include "report_options.h"
#include "run/common.h"
#include "saving.h"
#include "windows/absent.h"
#include "windows/console.h"
#include "windows/launch.h"

#include <errno.h>

#define HARVEST_INTERVAL_NS (NMT_NS_PER_SECOND / 5)

struct run {
    char folder[PATH_MAX];
    HANDLE process;
    struct nmt_proc_identity launched;
    struct cli_output output;
    struct nmt_symbols symbols;
    struct nmt_snapshot *roll;                     /* its others are the processes saved so far */
    NMT_ARRAY(struct nmt_proc_identity) lingering; /* done with, but their files would not go */
    size_t still_running, missing;
    bool ending; /* the launched process has ended */
};

/* To where it would be without `nmt run`. */
static void keep_ledger(const char *path, void *unused)
{
    (void)unused;
    rename(path, NMT_PATH("%s/%s", cli_own_folder(), basename(path)));
}

/* A process that still runs can remove its ledger only under the name that it gave it. */
static void keep_if_ended(const char *path, void *unused)
{
    const struct nmt_proc_identity identity = nmt_ledger_name_identity(path);
    if (nmt_proc_find(&identity) == 0)
        keep_ledger(path, unused);
}

static void close_folder(const char *folder)
{
    nmt_each_in_folder(folder, NMT_LEDGER_SUFFIX, keep_if_ended, NULL);
    rmdir(folder); /* fails unless it is empty */
}

/* Its `nmt run` was killed, or a process outlived that. */
static void close_if_abandoned(const char *path, void *unused)
{
    (void)unused;
    const char *name = nmt_run_folder_name(path);
    if (name != NULL &&
        nmt_proc_live_thread((pid_t)strtol(name + strlen(NMT_RUN_FOLDER_PREFIX), NULL, 10)) == 0)
        close_folder(path);
}

static void open_folder(struct run *run)
{
    uint32_t random = 0;
    getrandom(&random, sizeof random, 0);
    nmt_each_in_folder(cli_own_folder(), "", close_if_abandoned, NULL);
    nmt_format_path(run->folder, "%s/" NMT_RUN_FOLDER_PREFIX "%d-%06x", cli_own_folder(), getpid(),
                    random >> 8);
    if (mkdir(run->folder, S_IRWXU) != 0)
        cli_fail("cannot make a folder in %s: %m; NMT_DIR chooses another place", cli_own_folder());
    cli_set_variable("NMT_DIR", run->folder);
}

static struct nmt_snapshot *read_ledger(struct run *run, const char *path, struct nmt_error *error)
{
    struct nmt_ledger_file file;
    if (!nmt_ledger_file_open(&file, path, error))
        return NULL;
    struct nmt_snapshot *snapshot = nmt_ledger_file_read(&file, &run->symbols, error);
    nmt_ledger_file_close(&file);
    return snapshot;
}

/* A failure moves the spool to memory, so it is worth a second attempt. */
static bool spool(struct cli_output *output, const struct nmt_snapshot *snapshot)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        cli_output_add(output, snapshot);
        if (cli_output_commit(output))
            return true;
    }
    return false;
}

static void harvest_ledger(const char *path, void *context)
{
    struct run *run = context;
    const struct nmt_proc_identity identity = nmt_ledger_name_identity(path);
    const bool is_running = nmt_proc_find(&identity) != 0;
    if (nmt_proc_is_same(&identity, &run->launched) || (is_running && !run->ending))
        return;
    NMT_EACH (other, run->lingering)
        if (nmt_proc_is_same(other, &identity))
            return;
    struct nmt_error error = {"cannot add a process to the recording"};
    struct nmt_snapshot *snapshot = read_ledger(run, path, &error);
    const bool is_saved = snapshot != NULL && spool(&run->output, snapshot);
    if (is_saved) {
        cli_run_enroll(run->roll, snapshot);
        run->still_running += is_running;
    } else {
        cli_note("%s", error.text);
        run->missing++;
    }
    if (is_saved && snapshot->process.state == NMT_PROCESS_EXITED)
        unlink(path);
    else if (!is_running)
        keep_ledger(path, NULL);
    if (access(path, F_OK) == 0 && !nmt_array_push(&run->lingering, identity))
        cli_fail("not enough memory");
    nmt_snapshot_destroy(snapshot);
}

static const char *launched_path(const struct run *run, char path[PATH_MAX])
{
    return nmt_format_path(path, "%s/%s", run->folder, nmt_ledger_name(&run->launched).text);
}

static void supervise(struct run *run, struct nmt_timeline *timeline)
{
    char path[PATH_MAX];
    int64_t now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    int64_t sample_ns = timeline != NULL ? cli_next_sample_ns(timeline, now_ns) : INT64_MAX;
    while (!nmt_wait_until(run->process, NMT_MIN(sample_ns, now_ns + HARVEST_INTERVAL_NS))) {
        now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= sample_ns) {
            cli_run_sample(timeline,
                           read_ledger(run, launched_path(run, path), &(struct nmt_error){0}));
            sample_ns = cli_next_sample_ns(timeline, now_ns);
        }
        nmt_each_in_folder(run->folder, NMT_LEDGER_SUFFIX, harvest_ledger, run);
    }
    run->ending = true;
}

/* Returns whether there now is a recording at the output. */
static bool record(struct run *run, struct nmt_timeline *timeline, int status, bool tracks)
{
    char path[PATH_MAX];
    struct nmt_error error;
    const int64_t ended_unix_ns = nmt_clock_ns(CLOCK_REALTIME);
    cli_progress_begin();
    struct nmt_snapshot *launched = read_ledger(run, launched_path(run, path), &error);
    nmt_each_in_folder(run->folder, NMT_LEDGER_SUFFIX, harvest_ledger, run);
    if (launched != NULL) {
        launched->taken_unix_ns = ended_unix_ns;
        launched->process.exit_status = status;
        if (timeline != NULL)
            nmt_timeline_finish(timeline, launched);
    } else if (access(path, F_OK) == 0) {
        cli_note("%s", error.text);
    } else if (tracks && run->roll->others.count == 0) {
        cli_note("the program left no ledger: on Windows it must link nmt and call it, and be able "
                 "to write to %s",
                 cli_own_folder());
    }
    cli_run_tell_missing(run->missing, launched);
    const bool saved = cli_output_finish(&run->output, launched) &&
                       (launched != NULL || run->roll->others.count > 0);
    cli_progress_end();
    if (saved && cli_run.quiet == NULL)
        cli_run_print_summary(launched, run->roll, &run->output, run->still_running);
    if (saved && launched != NULL && launched->process.state == NMT_PROCESS_EXITED)
        unlink(path);
    return saved;
}

static int run_program(char **command)
{
    static struct run run;
    cli_render_options(stderr); /* rejects bad ones before the program starts */
    const bool tracks = cli_run_set_variables() != NMT_LEVEL_OFF;
    struct nmt_timeline *timeline = cli_start_timeline(cli_run.interval);
    cli_output_plan(&run.output, cli_run.output_name, command);
    run.output.wants_sum = cli_run.quiet == NULL && timeline == NULL;
    if ((run.roll = nmt_snapshot_new()) == NULL)
        cli_fail("not enough memory");
    open_folder(&run);

    cli_catch_stops(); /* the console sends each to the program too */
    cli_console_give_back();
    if ((run.process = cli_launch(command)) == NULL) {
        const int cause = errno;
        cli_console_take();
        cli_note("cannot run %s: %s", command[0], strerror(cause));
        close_folder(run.folder);
        return cause == ENOENT ? CLI_EXIT_NOT_FOUND : CLI_EXIT_NOT_EXECUTABLE;
    }
    const struct nmt_os_identity identity = nmt_identity_of(run.process);
    run.launched = (struct nmt_proc_identity){identity.pid, .start_ticks = identity.start_ticks};
    cli_output_start(&run.output, (pid_t)identity.pid);
    supervise(&run, timeline);
    cli_console_take();

    DWORD status = CLI_EXIT_FAILURE;
    GetExitCodeProcess(run.process, &status);
    const bool saved = record(&run, timeline, (int)status, tracks);
    close_folder(run.folder);
    nmt_prune(cli_own_folder());
    return status == 0 && tracks && !saved ? CLI_EXIT_NOT_RECORDED : (int)status;
}

const struct cli_command run_command = {
    .name = "run",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "run a program that links nmt, and save a recording",
    .description =
        "Runs COMMAND, and records each of its processes that links nmt. Streams and the\n"
        "exit status pass through. However it ends, nmt saves a recording and prints a\n"
        "summary to standard error.\n",
    .examples = "nmt run -- app.exe\n"
                "nmt run -o server.nmt --interval 10s -- server.exe --port 8080\n",
    .options = {cli_run_options, cli_absent_run_options, leak_suppression_options, cli_skip_options,
                cli_scale_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options_come_first = true,
    .run = run_program,
};
