/* The Prometheus series of processes, for a server that reads each at its own time. */
#ifndef NMT_REPORT_FORMAT_PROMETHEUS_H
#define NMT_REPORT_FORMAT_PROMETHEUS_H

#include "report/format/format.h"

struct nmt_series {
    int family;
    const char *label; /* "", or a comma and a pair, to follow the process's labels */
    int64_t value;
};

/* Those of one process, which need no snapshot any more. Zeroed memory has none. */
struct nmt_series_list {
    const char *labels; /* as they stand between the braces */
    NMT_ARRAY(struct nmt_series) all;
    struct nmt_texts texts;
};

/* What the kernel says of a running process. */
struct nmt_kernel_figures {
    const char *cgroup;
    int64_t resident_bytes, proportional_bytes; /* or NMT_UNKNOWN */
};

/* options have been settled, and kernel may be NULL. False if memory runs out. */
bool nmt_series_collect(struct nmt_series_list *list, const struct nmt_snapshot *snapshot,
                        const struct nmt_kernel_figures *kernel,
                        const struct nmt_render_options *options);
void nmt_series_free(struct nmt_series_list *list);

bool nmt_series_is_counter(const struct nmt_series *series);

/* One document for several processes, whose PIDs must differ. */
void nmt_series_print(FILE *out, const struct nmt_series_list *const *lists, size_t count,
                      const struct nmt_render_options *options);

#endif
