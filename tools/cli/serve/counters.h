/* Keeps a process's counters from falling, which Prometheus would take for a restart from zero, and
 * so count all of the rest a second time. A figure falls at an exec, and when part of a row passes
 * to another, as when a thread takes a new name. */
#ifndef NMT_CLI_SERVE_COUNTERS_H
#define NMT_CLI_SERVE_COUNTERS_H

#include "report/format/prometheus.h"

/* Zeroed memory has seen none. */
struct cli_counters {
    NMT_ARRAY(struct cli_counter) all;
    struct nmt_row_index index;
    uint64_t origin; /* stays the same for as long as the figures run on */
};

/* Replaces each counter in the list by the sum of its rises. False if memory runs out. */
bool cli_counters_apply(struct cli_counters *counters, struct nmt_series_list *list,
                        const struct nmt_process *process);
void cli_counters_free(struct cli_counters *counters);

#endif
