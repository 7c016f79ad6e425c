#include "api/config.h"
#include "base/compiler.h"
#include "base/size.h"
#include "leaks/suppressions.h"
#include "report/files.h"
#include "report/symbols/new_mounts.h"
#include "report_options.h"
#include "run/broker.h"
#include "run/harvest.h"
#include "run/launch.h"
#include "run/plans.h"
#include "run/preloadable.h"
#include "saving.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

/* As env and timeout use them. */
enum {
    EXIT_NOT_RECORDED = 125,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
};

static const char *output_name, *level, *depth, *interval, *no_follow, *leaks, *quiet;

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "the recording to write (default: PROGRAM.PID.nmt)", &output_name,
     NULL},
    {"level", 'l', "LEVEL", "detail (default), sampled, summary for no stacks, or off", &level,
     NULL},
    {"depth", 0, "N", "keep the N innermost frames of a stack (default: 128)", &depth, NULL},
    {"interval", 'i', "TIME", "keep a timeline with a point every TIME", &interval, NULL},
    {"no-follow", 0, NULL, "let the program's children run untracked", &no_follow, NULL},
    {"leaks", 0, NULL, "scan each process for leaks as it exits", &leaks, NULL},
    {"quiet", 'q', NULL, "print no summary", &quiet, NULL},
    {0},
};

static void set_variable(const char *name, const char *value)
{
    if (setenv(name, value, true) != 0)
        cli_fail("cannot set %s: %m", name);
}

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
    set_variable("LD_PRELOAD", list);
    free(list);
}

/* An option overrides its variable. Both are checked now, and not by each process. */
static const char *setting(const char *option, const char *variable)
{
    const char *value = option != NULL ? option : getenv(variable);
    return value != NULL && (option != NULL || value[0] != '\0') ? value : NULL;
}

static void check_size(const char *variable, uint64_t least, uint64_t most, const char *hint)
{
    const char *text = setting(NULL, variable);
    uint64_t bytes;
    if (text != NULL && (!nmt_parse_size(text, &bytes) || bytes < least || bytes > most))
        cli_usage_error("%s must be %s, not '%s'", variable, hint, text);
}

static nmt_level set_tracking_variables(void)
{
    const char *text = setting(level, "NMT_LEVEL");
    nmt_level chosen = NMT_LEVEL_DETAIL;
    if (text != NULL)
        chosen = cli_parse_choice(level != NULL ? "--level" : "NMT_LEVEL", text, cli_level_names,
                                  NMT_COUNT_OF(cli_level_names));
    set_variable("NMT_LEVEL", cli_level_names[chosen]);
    text = setting(depth, "NMT_DEPTH");
    if (text != NULL) {
        char number[32];
        snprintf(number, sizeof number, "%" PRIu64,
                 cli_parse_number(depth != NULL ? "--depth" : "NMT_DEPTH", text, 1, NMT_MAX_DEPTH));
        set_variable("NMT_DEPTH", number);
    }
    check_size("NMT_SAMPLE", 1, NMT_MOST_SAMPLE_BYTES, NMT_SAMPLE_HINT);
    check_size("NMT_MEMORY", NMT_LEAST_MEMORY_BYTES, UINT64_MAX, NMT_MEMORY_HINT);
    set_variable("NMT_MEMORY", setting(NULL, "NMT_MEMORY") ?: "512M");
    set_variable("NMT_PUBLISH", "1");
    set_variable("NMT_KEEP", "1");
    if (no_follow != NULL)
        set_variable("NMT_FOLLOW", "0");
    if (leaks == NULL && leak_has_suppressions())
        cli_usage_error("--suppressions needs --leaks");
    if (leaks != NULL && chosen == NMT_LEVEL_OFF)
        cli_usage_error("--leaks needs tracking, and the level is off");
    if (leaks != NULL)
        set_variable("NMT_LEAKS", "1");
    else
        unsetenv("NMT_LEAKS"); /* an outer run's */
    return chosen;
}

static void sample(struct cli_harvest *harvest, struct nmt_timeline *timeline)
{
    struct nmt_error ignored; /* it may not have begun to publish */
    struct nmt_snapshot *snapshot = cli_harvest_read_launched(harvest, &ignored);
    if (snapshot != NULL && snapshot->process.state == NMT_PROCESS_RUNNING)
        nmt_timeline_add(timeline, snapshot);
    nmt_snapshot_destroy(snapshot);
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
            sample(harvest, timeline);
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

static void print_summary(struct nmt_snapshot *snapshot, const struct cli_harvest *harvest)
{
    struct nmt_render_options render = cli_render_options(stderr);
    struct nmt_error error;
    const struct cli_output *output = harvest->output;
    for (size_t i = 0; snapshot != NULL && i < harvest->roll->others.count; i++)
        nmt_snapshot_push(snapshot, others, harvest->roll->others.at[i]);
    struct nmt_snapshot *shown = output->sum ?: snapshot;
    if (snapshot != NULL && !nmt_render_summary(stderr, shown, &render, &error))
        cli_note("%s", error.text);
    if (harvest->still_running > 0)
        cli_note("%zu process%s still ran when the recording was saved; see `nmt ps`",
                 harvest->still_running, harvest->still_running == 1 ? "" : "es");
    if (!output->file.discards)
        cli_note("saved %s; `nmt %s %s%s` shows more", output->name,
                 shown != NULL && shown->has_lost ? "leaks" : "report",
                 output->sum != NULL ? "--tree " : "", output->name);
}

/* Returns whether there now is a recording at the output. */
static bool save(struct cli_harvest *harvest, struct nmt_snapshot *launched)
{
    cli_harvest_rest(harvest);
    cli_harvest_name_untracked(harvest, launched, launched == NULL && quiet == NULL);
    if (launched != NULL)
        cli_others_lost_tell(&harvest->others_lost, launched);
    if (harvest->missing > 0) {
        const char *text = NMT_PATH("%zu process%s missing from the recording", harvest->missing,
                                    harvest->missing == 1 ? " is" : "es are");
        if (launched != NULL)
            nmt_snapshot_warn(launched, "%s.", text);
        if (launched == NULL || quiet != NULL) /* otherwise the summary shows the warning */
            cli_note("%s", text);
    }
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
    if (saved && quiet == NULL)
        print_summary(snapshot, harvest);
    cli_harvest_close(harvest, !saved || snapshot == NULL || WIFSIGNALED(launch->wait_status));
    nmt_snapshot_destroy(harvest->output->sum);
    nmt_snapshot_destroy(snapshot);
    return saved;
}

static int run(char **command)
{
    cli_render_options(stderr); /* rejects bad ones before the program starts */
    nmt_level chosen_level = set_tracking_variables();
    struct nmt_timeline *timeline = cli_start_timeline(interval);
    struct cli_output output;
    cli_output_plan(&output, output_name, command);
    output.wants_sum = quiet == NULL && timeline == NULL; /* that is the launched process's alone */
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
    set_variable("NMT_DIR", harvest.folder);
    cli_broker_open(&broker, harvest.folder, plans);
    if (!cli_launch_start(&launch, &output)) {
        int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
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
    return status == 0 && tracks && !saved ? EXIT_NOT_RECORDED : status;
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
    .options = {options, leak_suppression_options, cli_skip_options, cli_scale_options,
                cli_symbol_options},
    .min_operands = 1,
    .max_operands = INT_MAX,
    .options_come_first = true,
    .run = run,
};
