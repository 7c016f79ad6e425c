#include "report_options.h"

static int report(char **operands)
{
    const enum nmt_read_level level = cli_plan_report();
    struct nmt_target *target = cli_open_target(operands[0]);
    struct nmt_snapshot *snapshot = cli_read_target(target, level);
    const bool is_recording = nmt_target_identity(target) == NULL;
    nmt_target_close(target);
    cli_print_report(snapshot, is_recording ? operands[0] : NULL);
    nmt_snapshot_destroy(snapshot);
    return EXIT_SUCCESS;
}

const struct cli_command report_command = {
    .name = "report",
    .operands = "TARGET",
    .summary = "show where the memory of a process or recording is",
    .description =
        "Shows totals, categories and the largest stacks. TARGET is a recording, or the\n"
        "PID of a tracked process, whether it runs, hangs or was killed. The process is\n"
        "neither paused nor signalled.\n",
    .examples = "nmt report app.nmt\n"
                "nmt report 4242 --view library\n"
                "nmt report app.nmt --metric at-peak --top 20\n"
                "nmt report app.nmt --format html -o app.html\n",
    .options = {cli_output_options, cli_view_options, cli_scale_options, cli_tree_options,
                cli_target_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = report,
};
