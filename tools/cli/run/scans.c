#include "run/scans.h"

#include "report/format/units.h"

void cli_scan_take(struct cli_scan *scan, struct nmt_ledger_file *file, bool is_exiting)
{
    const struct leak_request request = {nmt_ledger_file_live_pid(file), .is_exiting = is_exiting,
                                         .spares_inherited = true};
    leak_scan_free(scan->taken);
    scan->taken =
        request.pid != 0 ? leak_scan_take(request, &(struct leak_outcome){0}, &scan->error) : NULL;
}

void cli_scan_finish(struct cli_scan *scan, struct nmt_snapshot *snapshot)
{
    struct leak_scan *taken = scan->taken;
    scan->taken = NULL;
    if (snapshot == NULL)
        return leak_scan_free(taken);
    if (taken != NULL && leak_scan_judge(taken, snapshot, &scan->error))
        return;
    const char *why = scan->error.text;
    if (why[0] == '\0' && snapshot->process.state == NMT_PROCESS_KILLED)
        why = "it was killed. `nmt leaks PID` scans a process while it runs";
    else if (why[0] == '\0')
        why = "it ended without exit() or _exit(), or could not wait for nmt";
    nmt_snapshot_warn(snapshot, "The process was not scanned for leaks: %s.", why);
}

void cli_others_lost_add(struct cli_others_lost *sum, const struct nmt_snapshot *snapshot)
{
    const int64_t *values = snapshot->categories.at[NMT_ALL].values;
    sum->unscanned += !snapshot->has_lost;
    if (values[NMT_METRIC_LOST_BLOCKS] == 0)
        return;
    if (sum->processes++ == 0 || values[NMT_METRIC_LOST_BYTES] > sum->most_bytes) {
        sum->most_bytes = values[NMT_METRIC_LOST_BYTES];
        sum->worst = snapshot->process.id;
    }
    sum->bytes += values[NMT_METRIC_LOST_BYTES];
}

void cli_others_lost_tell(const struct cli_others_lost *sum, struct nmt_snapshot *launched)
{
    if (sum->processes > 0)
        nmt_snapshot_warn(launched,
                          "%zu other process%s lost %s. `nmt leaks FILE --process %u` shows %s.",
                          sum->processes, sum->processes == 1 ? "" : "es",
                          nmt_bytes(sum->bytes, NMT_SCALE_AUTO).text, sum->worst,
                          sum->processes == 1 ? "it" : "the one that lost the most");
    if (sum->unscanned > 0)
        nmt_snapshot_warn(launched, "%zu other process%s not scanned for leaks.", sum->unscanned,
                          sum->unscanned == 1 ? " was" : "es were");
}
