#include "base/compiler.h"
#include "leaks/live.h"
#include "leaks/suppressions.h"
#include "report/recording/recording.h"
#include "report_options.h"

static struct nmt_snapshot *scan(struct nmt_target *target, enum nmt_read_level level)
{
    struct nmt_error error;
    struct nmt_snapshot *snapshot = leak_read_target(target, level, &error);
    if (snapshot == NULL)
        cli_fail("%s", error.text);
    return snapshot;
}

static bool has_leak(const struct nmt_snapshot *snapshot)
{
    return snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LOST_BLOCKS] != 0;
}

static void count_if_leaking(const struct nmt_snapshot *snapshot, void *count)
{
    *(size_t *)count += has_leak(snapshot);
}

/* The launched process may be a shell or a test runner, whose own verdict would mislead. */
static struct nmt_snapshot *widen_if_others_leak(const char *name, struct nmt_snapshot *launched,
                                                 enum nmt_read_level level)
{
    struct nmt_error error;
    size_t leaking = 0;
    if (launched->others.count == 0 || cli_wants_tree() || cli_wants_process())
        return launched;
    if (!nmt_recording_each_summary(name, count_if_leaking, &leaking, &error))
        cli_fail("%s", error.text);
    if (leaking == has_leak(launched))
        return launched;
    nmt_snapshot_destroy(launched);
    struct nmt_target *all = nmt_target_open_tree(name, 0, &error);
    if (all == NULL)
        cli_fail("%s", error.text);
    struct nmt_snapshot *sum = cli_read_target(all, level);
    nmt_target_close(all);
    return sum;
}

static struct nmt_snapshot *load(const char *name, struct nmt_target *target,
                                 enum nmt_read_level level)
{
    struct nmt_snapshot *snapshot =
        widen_if_others_leak(name, cli_read_target(target, level), level);
    if (!snapshot->has_lost)
        cli_fail("%s is neither a running process nor the recording of a scan, which `nmt run "
                 "--leaks` and `nmt save --leaks` make",
                 name);
    if (leak_has_live_options())
        cli_usage_error("the scan in %s is done; --suppressions, --no-fork and --force apply when "
                        "one is made",
                        name);
    return snapshot;
}

static int leaks(char **operands)
{
    cli_prefer_metric(NMT_METRIC_LOST_BYTES);
    const enum nmt_read_level shown = cli_plan_report(), level = NMT_MAX(shown, NMT_READ_DETAIL);
    struct nmt_target *target = cli_open_target(operands[0]);
    struct nmt_snapshot *snapshot =
        nmt_target_is_running(target) ? scan(target, level) : load(operands[0], target, level);
    const bool is_recording = nmt_target_identity(target) == NULL;
    nmt_target_close(target);
    if (shown == NMT_READ_SUMMARY)
        nmt_snapshot_drop_detail(snapshot);
    cli_print_report(snapshot, is_recording ? operands[0] : NULL);
    const bool has_found = has_leak(snapshot);
    nmt_snapshot_destroy(snapshot);
    return has_found ? CLI_EXIT_FAILURE : EXIT_SUCCESS;
}

const struct cli_command leaks_command = {
    .name = "leaks",
    .operands = "TARGET",
    .summary = "find the blocks that nothing points to",
    .description =
        "Scans a tracked process for lost blocks, and shows what holds the others. The\n"
        "process is stopped for a moment, while a copy of it is made. TARGET may also be\n"
        "a recording of a scan. Exits with status 1 if any block is lost.\n",
    .examples = "nmt leaks 4242\n"
                "nmt leaks 4242 --suppressions lsan.supp --view stack\n"
                "nmt leaks 4242 --filter parse_request\n",
    .options = {leak_suppression_options, leak_live_options, cli_output_options, cli_view_options,
                cli_scale_options, cli_tree_options, cli_target_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = leaks,
};
