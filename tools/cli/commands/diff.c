#include "report/diff.h"
#include "baselines.h"
#include "report_options.h"

#include <unistd.h>

static struct nmt_snapshot *read_baseline(const char *name, const struct nmt_target *target,
                                          enum nmt_read_level level)
{
    char path[PATH_MAX];
    cli_baseline_path(path, name, target);
    if (access(path, F_OK) != 0)
        cli_fail("%s%s has no baseline; take one with `nmt baseline %s%s`",
                 (const char *const[]){"process ", "the tree of ", ""}[nmt_target_extent(target)],
                 name, cli_extent_option(target), name);
    return cli_read_once(path, level);
}

static int diff(char **operands)
{
    enum nmt_read_level level = cli_plan_report();
    bool has_before = operands[1] != NULL;
    struct nmt_target *target = cli_open_target(operands[has_before]);
    struct nmt_snapshot *before =
        has_before ? cli_read_once(operands[0], level) : read_baseline(operands[0], target, level);
    struct nmt_snapshot *after = cli_read_target(target, level);
    const bool is_recording = nmt_target_identity(target) == NULL;
    nmt_target_close(target);

    struct nmt_snapshot *changes = nmt_diff_snapshots(before, after);
    nmt_snapshot_destroy(before);
    nmt_snapshot_destroy(after);
    if (changes == NULL)
        cli_fail("not enough memory to compare the snapshots");
    cli_print_report(changes, is_recording ? operands[has_before] : NULL);
    nmt_snapshot_destroy(changes);
    return EXIT_SUCCESS;
}

const struct cli_command diff_command = {
    .name = "diff",
    .operands = "PID | BEFORE AFTER",
    .summary = "show what grew since a baseline, or between two targets",
    .description =
        "Shows signed changes, largest growth first. With one operand it compares a\n"
        "process with its `nmt baseline`. BEFORE and AFTER are recordings or PIDs, and may\n"
        "be of different runs or builds: stacks match by symbol.\n",
    .examples = "nmt baseline 4242; sleep 600; nmt diff 4242\n"
                "nmt diff monday.nmt 4242\n"
                "nmt diff v1.nmt v2.nmt --metric at-peak --view function\n",
    .options = {cli_output_options, cli_view_options, cli_scale_options, cli_tree_options,
                cli_target_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 2,
    .run = diff,
};
