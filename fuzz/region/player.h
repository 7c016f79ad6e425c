/* Plays a trace through the public API, and checks the tracker against the model after each step.
 *
 * A step may run on another thread and pause inside nmt. One thread runs at a time, so a trace
 * fixes the interleaving. For this, core/region is compiled with -finstrument-functions. */
#ifndef NMT_FUZZ_PLAYER_H
#define NMT_FUZZ_PLAYER_H

#include "trace.h"

struct play_counts {
    uint64_t overtaken_changes, overtaken_reads; /* paused while another change was published */
    unsigned tallest_tree;
};

/* Aborts at the first difference. Adds to *counts. */
void play(const struct trace *trace, struct play_counts *counts);

/* A fuzz target's body. With NMT_FUZZ_TRACE set, it first writes the trace to that file. */
void play_bytes(const uint8_t *data, size_t size, bool is_concurrent, struct play_counts *counts);

#endif
