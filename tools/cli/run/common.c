#include "run/common.h"

#include "api/config.h"
#include "base/compiler.h"
#include "base/size.h"
#include "report/files.h"
#include "report_options.h"

#include <inttypes.h>
#include <stdlib.h>

struct cli_run_values cli_run;
static const char *level, *depth;

const struct cli_option cli_run_options[] = {
    {"output", 'o', "FILE", "the recording to write (default: PROGRAM.PID.nmt)",
     &cli_run.output_name, NULL},
    {"level", 'l', "LEVEL", "detail (default), sampled, summary for no stacks, or off", &level,
     NULL},
    {"depth", 0, "N", "keep the N innermost frames of a stack (default: 128)", &depth, NULL},
    {"interval", 'i', "TIME", "keep a timeline with a point every TIME", &cli_run.interval, NULL},
    {"quiet", 'q', NULL, "print no summary", &cli_run.quiet, NULL},
    {0},
};

void cli_set_variable(const char *name, const char *value)
{
    if (setenv(name, value, true) != 0)
        cli_fail("cannot set %s: %m", name);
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

nmt_level cli_run_set_variables(void)
{
    const char *text = setting(level, "NMT_LEVEL");
    nmt_level chosen = NMT_LEVEL_DETAIL;
    if (text != NULL)
        chosen = cli_parse_choice(level != NULL ? "--level" : "NMT_LEVEL", text, cli_level_names,
                                  NMT_COUNT_OF(cli_level_names));
    cli_set_variable("NMT_LEVEL", cli_level_names[chosen]);
    text = setting(depth, "NMT_DEPTH");
    if (text != NULL) {
        char number[32];
        snprintf(number, sizeof number, "%" PRIu64,
                 cli_parse_number(depth != NULL ? "--depth" : "NMT_DEPTH", text, 1, NMT_MAX_DEPTH));
        cli_set_variable("NMT_DEPTH", number);
    }
    check_size("NMT_SAMPLE", 1, NMT_MOST_SAMPLE_BYTES, NMT_SAMPLE_HINT);
    check_size("NMT_MEMORY", NMT_LEAST_MEMORY_BYTES, UINT64_MAX, NMT_MEMORY_HINT);
    cli_set_variable("NMT_MEMORY", setting(NULL, "NMT_MEMORY") ?: "512M");
    cli_set_variable("NMT_PUBLISH", "1");
    cli_set_variable("NMT_KEEP", "1");
    return chosen;
}

void cli_run_sample(struct nmt_timeline *timeline, struct nmt_snapshot *snapshot)
{
    if (snapshot != NULL && snapshot->process.state == NMT_PROCESS_RUNNING)
        nmt_timeline_add(timeline, snapshot);
    nmt_snapshot_destroy(snapshot);
}

void cli_run_enroll(struct nmt_snapshot *roll, const struct nmt_snapshot *snapshot)
{
    const struct nmt_process *process = &snapshot->process;
    const struct nmt_category_row *all = &snapshot->categories.at[0];
    nmt_snapshot_push(roll, others,
                      (struct nmt_other_process){process->id, process->pid, process->parent_pid,
                                                 nmt_snapshot_text(roll, process->command),
                                                 all->values[NMT_METRIC_LIVE_BYTES],
                                                 all->peak_bytes});
}

void cli_run_tell_missing(size_t missing, struct nmt_snapshot *launched)
{
    if (missing == 0)
        return;
    const char *text = NMT_PATH("%zu process%s missing from the recording", missing,
                                missing == 1 ? " is" : "es are");
    if (launched != NULL)
        nmt_snapshot_warn(launched, "%s.", text);
    if (launched == NULL || cli_run.quiet != NULL) /* otherwise the summary shows the warning */
        cli_note("%s", text);
}

void cli_run_print_summary(struct nmt_snapshot *snapshot, const struct nmt_snapshot *roll,
                           const struct cli_output *output, size_t still_running)
{
    struct nmt_render_options render = cli_render_options(stderr);
    struct nmt_error error;
    for (size_t i = 0; snapshot != NULL && i < roll->others.count; i++)
        nmt_snapshot_push(snapshot, others, roll->others.at[i]);
    struct nmt_snapshot *shown = output->sum ?: snapshot;
    if (snapshot != NULL && !nmt_render_summary(stderr, shown, &render, &error))
        cli_note("%s", error.text);
    if (still_running > 0)
        cli_note("%zu process%s still ran when the recording was saved; see `nmt ps`",
                 still_running, still_running == 1 ? "" : "es");
    if (!output->file.discards)
        cli_note("saved %s; `nmt %s %s%s` shows more", output->name,
                 shown != NULL && shown->has_lost ? "leaks" : "report",
                 output->sum != NULL ? "--tree " : "", output->name);
}
