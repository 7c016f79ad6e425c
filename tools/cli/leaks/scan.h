/* Finds the blocks of a process that nothing points to.
 *
 * leak_scan_take() stops the process and learns what points to what. leak_scan_judge() needs the
 * process no more: it searches that graph, and writes the verdict into a snapshot. */
#ifndef NMT_CLI_LEAKS_SCAN_H
#define NMT_CLI_LEAKS_SCAN_H

#include "cli.h"

struct leak_request {
    pid_t pid;
    bool is_exiting; /* it waits for the scan inside nmt, so a long stop costs it nothing */
    bool never_forks;
    bool cuts_transfers;   /* if need be */
    bool spares_inherited; /* its parent is scanned too, and answers for those blocks */
};

struct leak_outcome {
    int64_t stopped_ns;
    const char *why_not_forked; /* completes "because ..."; NULL if that needs no telling */
    bool was_refused;           /* by ptrace */
};

struct leak_scan;

/* NULL on failure. The error then completes "cannot scan process PID: ". */
struct leak_scan *leak_scan_take(struct leak_request request, struct leak_outcome *outcome,
                                 struct nmt_error *error);

/* The snapshot is a later one, with detail, from the process's ledger. Frees the scan. */
bool leak_scan_judge(struct leak_scan *scan, struct nmt_snapshot *snapshot,
                     struct nmt_error *error);
void leak_scan_free(struct leak_scan *scan);

#endif
