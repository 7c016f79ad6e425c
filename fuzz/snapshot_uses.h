/* Puts a snapshot from untrusted bytes to every use. */
#ifndef NMT_FUZZ_SNAPSHOT_USES_H
#define NMT_FUZZ_SNAPSHOT_USES_H

#include "report/diff.h"
#include "report/format/format.h"

static inline void render_somehow(const struct nmt_snapshot *snapshot, size_t choice)
{
    static FILE *sink;
    sink = sink != NULL ? sink : fopen("/dev/null", "w");
    for (enum nmt_format format = 0; format < NMT_FORMATS; format++) {
        struct nmt_render_options options = {.format = format,
                                             .view = choice % NMT_VIEWS,
                                             .metric = choice % NMT_METRICS,
                                             .detail = choice % 5 < 2};
        struct nmt_error error;
        nmt_render(sink, snapshot, &options, &error);
    }
}

/* Frees it. choice picks the view and the metric. */
static inline void use_snapshot(struct nmt_snapshot *snapshot, size_t choice)
{
    if (snapshot == NULL)
        return;
    render_somehow(snapshot, choice);
    struct nmt_snapshot *empty = nmt_snapshot_new();
    empty->has_detail = true;
    struct nmt_snapshot *diff = nmt_diff_snapshots(snapshot, choice % 11 < 5 ? empty : snapshot);
    render_somehow(diff, choice);
    nmt_snapshot_destroy(diff);
    nmt_snapshot_destroy(empty);
    nmt_snapshot_destroy(snapshot);
}

#endif
