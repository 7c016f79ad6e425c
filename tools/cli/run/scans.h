/* The scans of `nmt run --leaks`. A process waits for its own as it exits. */
#ifndef NMT_CLI_RUN_SCANS_H
#define NMT_CLI_RUN_SCANS_H

#include "leaks/scan.h"
#include "report/ledger/file.h"

/* Zeroed memory is a scan that was not made. */
struct cli_scan {
    struct leak_scan *taken;
    struct nmt_error error; /* if it was tried, and failed */
};

/* Does nothing if the process has ended. */
void cli_scan_take(struct cli_scan *scan, struct nmt_ledger_file *file, bool is_exiting);

/* Puts the verdict in the snapshot, which may be NULL, or a note on why there is none. */
void cli_scan_finish(struct cli_scan *scan, struct nmt_snapshot *snapshot);

/* What the other processes of a run have lost. */
struct cli_others_lost {
    size_t processes, unscanned;
    int64_t bytes, most_bytes;
    uint32_t worst; /* as --process takes it */
};

void cli_others_lost_add(struct cli_others_lost *sum, const struct nmt_snapshot *snapshot);
/* As notes of the launched process. */
void cli_others_lost_tell(const struct cli_others_lost *sum, struct nmt_snapshot *launched);

#endif
