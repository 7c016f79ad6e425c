#include "baselines.h"
#include "report/format/units.h"
#include "report/recording/recording.h"

#include <stdio.h>

static int baseline(char **operands)
{
    char path[PATH_MAX];
    struct nmt_target *target = cli_open_target(operands[0]);
    cli_baseline_path(path, operands[0], target);
    struct nmt_snapshot *snapshot = cli_read_target(target, NMT_READ_SIZES);
    const char *option = cli_extent_option(target);
    nmt_target_close(target);

    struct nmt_error error;
    cli_remove_stale_baselines();
    if (!nmt_recording_save(path, snapshot, &error))
        cli_fail("%s", error.text);
    printf("Baseline taken at %s of live heap. `nmt diff %s%s` shows the changes from now on.\n",
           nmt_bytes(snapshot->categories.at[0].values[NMT_METRIC_LIVE_BYTES], NMT_SCALE_AUTO).text,
           option, operands[0]);
    nmt_snapshot_destroy(snapshot);
    return EXIT_SUCCESS;
}

const struct cli_command baseline_command = {
    .name = "baseline",
    .operands = "PID",
    .summary = "remember a process's memory, for a later diff",
    .description =
        "Remembers a process's memory for `nmt diff PID`, in place of its last baseline.\n"
        "To keep several, use `nmt save`.\n",
    .examples = "nmt baseline 4242; sleep 600; nmt diff 4242\n",
    .options = {cli_tree_options, cli_symbol_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = baseline,
};
