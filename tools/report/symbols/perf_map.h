/* /tmp/perf-PID.map, in which runtimes name the code that they generate. */
#ifndef NMT_REPORT_SYMBOLS_PERF_MAP_H
#define NMT_REPORT_SYMBOLS_PERF_MAP_H

#include "report/snapshot.h"
#include "report/symbols/places.h"
#include "report/symbols/search.h"

#include <stdio.h>

/* NULL if there is none, or if it was left by an earlier process with this PID. */
FILE *nmt_perf_map_open(const struct nmt_process *process, struct nmt_loader loader);

/* Sets the symbol of each place that a line covers. A later line replaces an earlier one. */
void nmt_perf_map_find(FILE *map, struct nmt_place *places, size_t count,
                       struct nmt_findings *findings);

#endif
