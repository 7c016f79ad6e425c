#include "base/compiler.h"
#include "leaks/suppressions.h"
#include "report/files.h"
#include "report/symbols/new_mounts.h"
#include "report_options.h"
#include "run/broker.h"
#include "run/common.h"
#include "run/harvest.h"
#include "run/launch.h"
#include "run/plans.h"
#include "run/preloadable.h"
#include "saving.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *no_follow, *leaks;

static const struct cli_option options[] = {
    {"no-follow", 0, NULL, "let the program's children run untracked", &no_follow, NULL},
    {"leaks", 0, NULL, "scan each process for leaks as it exits", &leaks, NULL},
    {0},
};

/* LD_PRELOAD cannot quote its separators, so a folder that has one is reached through a link. */
static const char *loadable_path(const char *path, char linked[PATH_MAX])
{
    if (strpbrk(path, " :$") == NULL)
        return path;
    const char *link = NMT_PATH("%s/lib-%" PRIx64, cli_own_folder(), nmt_hash_text(path));
    if (strpbrk(link, " :$") != NULL ||
        (symlink(NMT_PATH("%.*s", (int)(basename(path) - path), path), link) != 0 &&
         errno != EEXIST))
        cli_fail("cannot preload %s: its path holds a space, a colon or a dollar sign", path);
    return nmt_format_path(linked, "%s/%s", link, basename(path));
}

static void set_preload(enum nmt_libc libc)
{
    char linked[PATH_MAX], *list;
    const char *others = getenv("LD_PRELOAD"), *shim = loadable_path(cli_preload_path(), linked);
    const char *name = basename(shim);
    if (asprintf(&list, "%.*s%s%s%s%s", (int)(name - shim), shim,
                 libc == NMT_MUSL ? NMT_MUSL_FOLDER : "", name, others != NULL ? ":" : "",
                 others != NULL ? others : "") < 0)
        cli_fail("not enough memory");
    cli_set_variable("LD_PRELOAD", list);
    free(list);
}

static nmt_level set_tracking_variables(void)
{
    const nmt_level chosen = cli_run_set_variables();
    if (no_follow != NULL)
        cli_set_variable("NMT_FOLLOW", "0");
    if (leaks == NULL && leak_has_suppressions())
        cli_usage_error("--suppressions needs --leaks");
    if (leaks != NULL && chosen == NMT_LEVEL_OFF)
        cli_usage_error("--leaks needs tracking, and the level is off");
    if (leaks != NULL)
        cli_set_variable("NMT_LEAKS", "1");
    else
        unsetenv("NMT_LEAKS"); /* an outer run's */
    return chosen;
}

static void supervise(struct cli_launch *launch, struct cli_harvest *harvest,
                      struct nmt_timeline *timeline)
{
    int64_t now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
    int64_t sample_ns = timeline != NULL ? cli_next_sample_ns(timeline, now_ns) : INT64_MAX;
    int64_t harvest_ns = now_ns + CLI_HARVEST_INTERVAL_NS;
    while (!cli_launch_wait(launch, NMT_MIN(sample_ns, harvest_ns))) {
        now_ns = nmt_clock_ns(CLOCK_MONOTONIC);
        if (now_ns >= sample_ns) {
            cli_run_sample(timeline, cli_harvest_read_launched(harvest, &(struct nmt_error){0}));
            sample_ns = cli_next_sample_ns(timeline, now_ns);
        }
        int64_t pause_ns = cli_harvest_ended(harvest);
        harvest_ns = nmt_clock_ns(CLOCK_MONOTONIC) + pause_ns;
    }
}

static void note_end(struct nmt_snapshot *snapshot, int wait_status)
{
    struct nmt_process *process = &snapshot->process;
    if (WIFSIGNALED(wait_status)) {
        process->state = NMT_PROCESS_KILLED;
        process->signal = WTERMSIG(wait_status);
        return;
    }
    process->state = NMT_PROCESS_EXITED;
    process->exit_status = WEXITSTATUS(wait_status);
}

/* Returns whether there now is a recording at the output. */
static bool save(struct cli_harvest *harvest, struct nmt_snapshot *launched)
{
    cli_harvest_rest(harvest);
    cli_harvest_name_untracked(harvest, launched, launched == NULL && cli_run.quiet == NULL);
    if (launched != NULL)
        cli_others_lost_tell(&harvest->others_lost, launched);
    cli_run_tell_missing(harvest->missing, launched);
    return cli_output_finish(harvest->output, launched) &&
           (launched != NULL || harvest->roll->others.count > 0);
}

static bool record(const struct cli_launch *launch, struct cli_harvest *harvest,
                   struct nmt_timeline *timeline, bool expects_ledger)
{
    struct nmt_error error;
    int64_t ended_unix_ns = nmt_clock_ns(CLOCK_REALTIME);
    cli_progress_begin();
    harvest->ending = true;
    nmt_search_settings.asks_servers = true;
    struct nmt_snapshot *snapshot = cli_harvest_read_launched(harvest, &error);
    if (snapshot != NULL) {
        snapshot->taken_unix_ns = ended_unix_ns;
        note_end(snapshot, launch->wait_status);
        if (timeline != NULL)
            nmt_timeline_finish(timeline, snapshot);
    } else if (harvest->launched_path[0] != '\0') {
        cli_note("%s", error.text);
    } else if (expects_ledger) {
        cli_note("the program left no ledger: it did not load nmt, or could not write to %s",
                 cli_own_folder());
    }
    if (harvest->scans)
        cli_scan_finish(&harvest->launched_scan, snapshot);
    bool saved = save(harvest, snapshot);
    cli_progress_end();
    if (saved && cli_run.quiet == NULL)
        cli_run_print_summary(snapshot, harvest->roll, harvest->output, harvest->still_running);
    cli_harvest_close(harvest, !saved || snapshot == NULL || WIFSIGNALED(launch->wait_status));
    nmt_snapshot_destroy(harvest->output->sum);
    nmt_snapshot_destroy(snapshot);
    return saved;
}

static int run(char **command)
{
    cli_render_options(stderr); /* rejects bad ones before the program starts */
    nmt_level chosen_level = set_tracking_variables();
    struct nmt_timeline *timeline = cli_start_timeline(cli_run.interval);
    struct cli_output output;
    cli_output_plan(&output, cli_run.output_name, command);
    output.wants_sum =
        cli_run.quiet == NULL && timeline == NULL; /* that is the launched process's alone */
    struct nmt_error obstacle;
    const struct nmt_program program = cli_inspect_program(command[0], &obstacle);
    bool preloadable = program.kind == NMT_PROGRAM_PRELOADABLE;
    const int plans =
        preloadable && chosen_level != NMT_LEVEL_OFF ? cli_offer_plans(command[0]) : -1;
    if (preloadable || program.kind == NMT_PROGRAM_STATIC)
        set_preload(program.libc);
    if (!preloadable)
        cli_note("%s", obstacle.text);

    struct cli_harvest harvest = {.scans = leaks != NULL, .output = &output};
    struct cli_launch launch;
    struct cli_broker broker;
    nmt_search_settings.asks_servers = false; /* signals and children would wait for a download */
    nmt_new_mounts_begin();
    cli_harvest_open(&harvest);
    cli_set_variable("NMT_DIR", harvest.folder);
    cli_broker_open(&broker, harvest.folder, plans);
    if (!cli_launch_start(&launch, &output)) {
        int status = errno == ENOENT ? CLI_EXIT_NOT_FOUND : CLI_EXIT_NOT_EXECUTABLE;
        cli_note("cannot run %s: %m", command[0]);
        cli_broker_close(&broker);
        cli_harvest_close(&harvest, false);
        nmt_timeline_free(timeline);
        return status;
    }
    harvest.launched = launch.pid;
    cli_broker_start(&broker);
    supervise(&launch, &harvest, timeline);
    cli_broker_close(&broker);

    bool tracks = chosen_level != NMT_LEVEL_OFF;
    bool saved = record(&launch, &harvest, timeline, preloadable && tracks);
    nmt_timeline_free(timeline);
    int status = cli_launch_imitate_end(&launch);
    return status == 0 && tracks && !saved ? CLI_EXIT_NOT_RECORDED : status;
}

const struct cli_command run_command = {
    .name = "run",
    .operands = "[--] COMMAND [ARGUMENT...]",
    .summary = "track a program and save a recording",
    .description =
        "Runs COMMAND with all of its memory tracked, and its children's. Streams, signals\n"
        "and the exit status pass through. However it ends, nmt saves a recording and\n"
        "prints a summary to standard error.\n",
    .examples = "nmt run -- python3 app.py\n"
                "nmt run -o server.nmt --interval 10s -- ./server --port 8080\n"
                "nmt run --leaks -- ./unit-tests\n"
                "nmt run --level summary --no-follow -- ./batch\n",
    .options = {cli_run_options, options, leak_suppression_options, cli_skip_options,
                cli_scale_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options_come_first = true,
    .run = run,
};
