#include "base/compiler.h"
#include "leaks/live.h"
#include "leaks/suppressions.h"
#include "os.h"
#include "report/files.h"
#include "report/recording/recording.h"
#include "report/recording/write.h"
#include "saving.h"

#define LIVENESS_CHECK_NS (NMT_NS_PER_SECOND / 5)

static const char *output, *interval, *duration, *leaks;

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "the recording to write (default: PROGRAM.PID.nmt)", &output, NULL},
    {"interval", 'i', "TIME",
     "keep a timeline with a point every TIME, until the\nprocess ends or nmt is interrupted",
     &interval, NULL},
    {"duration", 0, "TIME", "end the timeline after TIME", &duration, NULL},
    {"leaks", 0, NULL, "scan for leaks, as `nmt leaks` does", &leaks, NULL},
    {0},
};

/* A tree, and a process that has only its memory to read, leave nothing when they end, so the last
 * snapshot is kept. Returns false if there is no newer one. */
static bool renew(struct nmt_target *target, enum nmt_read_level level, struct nmt_snapshot **last)
{
    struct nmt_error error;
    if (*last != NULL && !(*last)->is_only_in_memory && (*last)->members.count == 0) {
        nmt_snapshot_destroy(*last);
        *last = NULL;
    }
    if (*last == NULL) {
        *last = cli_read_target(target, level);
        return true;
    }
    struct nmt_snapshot *fresh = nmt_target_read(target, level, &error);
    if (fresh == NULL)
        return false;
    nmt_snapshot_destroy(*last);
    *last = fresh;
    return true;
}

static void watch(struct nmt_target *target, struct nmt_timeline *timeline, int64_t end_ns,
                  struct nmt_snapshot **last)
{
    cli_catch_stops();
    if (duration == NULL)
        cli_note("keeping a timeline until the process ends; Ctrl-C saves it now");

    for (int64_t next_ns = 0, now_ns; (now_ns = nmt_clock_ns(CLOCK_MONOTONIC)) < end_ns;) {
        if (now_ns >= next_ns) {
            if (renew(target, NMT_READ_DETAIL, last))
                nmt_timeline_add(timeline, *last);
            next_ns = cli_next_sample_ns(timeline, now_ns);
        }
        int64_t wake_ns = NMT_MIN(NMT_MIN(next_ns, end_ns), now_ns + LIVENESS_CHECK_NS);
        if (cli_wait_for_stop(wake_ns) || !nmt_target_is_running(target))
            return;
    }
}

static void protect_recording(const struct nmt_process *process, bool has_timeline,
                              bool has_members)
{
    const char *surplus = nmt_recording_surplus(output, process, has_timeline, has_members);
    if (surplus != NULL)
        cli_fail("saving process %u over %s would lose %s; choose another file with -o",
                 process->pid, output, surplus);
}

/* Fails now, and not after an hour's timeline. */
static void plan_output(struct nmt_target *target, bool makes_timeline)
{
    struct nmt_snapshot *summary = cli_read_target(target, NMT_READ_SUMMARY);
    if (output == NULL)
        output =
            cli_default_recording(summary->process.executable, nmt_id_pid(summary->process.id));
    struct nmt_replacement file;
    struct nmt_error error;
    if (!nmt_replacement_probe(&file, output, &error))
        cli_fail("%s", error.text);
    protect_recording(&summary->process, makes_timeline || summary->timeline.count > 0,
                      summary->members.count > 0 && nmt_target_identity(target) != NULL);
    nmt_snapshot_destroy(summary);
}

/* Each process of a tree goes in as it is read, and their sum last. */
struct saving {
    struct nmt_replacement file;
    struct nmt_writer writer;
};

static void add_snapshot(struct saving *saving, const struct nmt_snapshot *snapshot, bool principal)
{
    struct nmt_error error;
    if (saving->file.discards)
        return;
    if (saving->writer.database == NULL &&
        !nmt_writer_open_draft(&saving->writer, &saving->file, &error))
        cli_fail("%s", error.text);
    nmt_writer_add(&saving->writer, snapshot, principal);
}

static void add_member(void *saving, struct nmt_snapshot *member, pid_t live_pid)
{
    (void)live_pid;
    if (member != NULL)
        add_snapshot(saving, member, false);
}

static int save(char **operands)
{
    int64_t end_ns = INT64_MAX;
    if (duration != NULL) {
        end_ns = nmt_clock_ns(CLOCK_MONOTONIC) + cli_parse_duration_ns("--duration", duration);
        interval = interval != NULL ? interval : "1s";
    }
    struct nmt_timeline *timeline = cli_start_timeline(interval);
    struct nmt_target *target = cli_open_target(operands[0]);
    if (timeline != NULL && !nmt_target_is_running(target))
        cli_fail("a timeline needs a running process, and %s is not one", operands[0]);
    if (leaks == NULL && leak_has_live_options())
        cli_usage_error("--suppressions, --no-fork and --force need --leaks");
    if (leaks != NULL && !nmt_target_is_running(target))
        cli_fail("a scan for leaks needs a running process, and %s is not one", operands[0]);
    if (leaks != NULL)
        leak_require_one_process(target);
    plan_output(target, timeline != NULL);
    struct nmt_snapshot *snapshot = NULL;
    if (timeline != NULL)
        watch(target, timeline, end_ns, &snapshot);
    struct nmt_error error;
    struct saving saving = {0};
    if (!nmt_replacement_plan(&saving.file, output, &error))
        cli_fail("%s", error.text);
    nmt_target_visit_members(target, &(struct nmt_member_visitor){add_member, &saving, false});
    struct nmt_snapshot *scanned =
        leaks != NULL ? leak_read_target(target, NMT_READ_SIZES, &error) : NULL;
    if (scanned != NULL) {
        nmt_snapshot_destroy(snapshot);
        snapshot = scanned;
    } else if (leaks != NULL && timeline == NULL) {
        cli_fail("%s", error.text);
    } else if (!renew(target, NMT_READ_SIZES, &snapshot)) {
        nmt_snapshot_warn(snapshot, "The process ended and left no ledger. These figures are from "
                                    "the timeline's last point.");
    }
    if (leaks != NULL && scanned == NULL) /* the timeline is still worth saving */
        cli_note("%s", error.text);
    nmt_target_close(target);
    if (timeline != NULL)
        nmt_timeline_finish(timeline, snapshot);
    nmt_timeline_free(timeline);

    if (snapshot->members.count == 0)
        protect_recording(&snapshot->process, snapshot->timeline.count > 0, false);
    cli_progress_begin();
    add_snapshot(&saving, snapshot, true);
    if (!saving.file.discards && !nmt_writer_finish_draft(&saving.writer, &saving.file, &error))
        cli_fail("%s", error.text);
    nmt_snapshot_destroy(snapshot);
    cli_note("saved %s", output);
    return leaks != NULL && scanned == NULL ? CLI_EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command save_command = {
    .name = "save",
    .operands = "TARGET",
    .summary = "write a recording of a live or dead process",
    .description = "Writes a recording, which opens on any machine, with or without the binaries.\n"
                   "With a timeline, its report names the stacks that grow steadily.\n",
    .examples = "nmt save 4242 -o server.nmt\n"
                "nmt save 4242 --interval 10s --duration 1h -o leak.nmt\n"
                "nmt save build.nmt --process 4300 -o linker.nmt\n",
    .options = {options, leak_suppression_options, leak_live_options, cli_tree_options,
                cli_target_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = save,
};
