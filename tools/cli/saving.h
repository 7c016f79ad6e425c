/* What `nmt run` and `nmt save` share. */
#ifndef NMT_CLI_SAVING_H
#define NMT_CLI_SAVING_H

#include "cli.h"
#include "report/timeline.h"

/* PROGRAM.PID.nmt, in the current folder. The result is in static storage. */
const char *cli_default_recording(const char *program, uint32_t pid);

/* For the value of --interval; NULL if that is. */
struct nmt_timeline *cli_start_timeline(const char *interval);

/* When to take the sample after one that began at began_ns, on CLOCK_MONOTONIC. */
int64_t cli_next_sample_ns(const struct nmt_timeline *timeline, int64_t began_ns);

#endif
