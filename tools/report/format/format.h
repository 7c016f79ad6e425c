/* Renders a snapshot as text for people, or as a file for other tools. */
#ifndef NMT_REPORT_FORMAT_FORMAT_H
#define NMT_REPORT_FORMAT_FORMAT_H

#include "report/error.h"
#include "report/format/units.h"
#include "report/snapshot.h"

#include <stdio.h>

enum nmt_format {
    NMT_FORMAT_TEXT,
    NMT_FORMAT_FOLDED,
    NMT_FORMAT_JSON,
    NMT_FORMAT_PPROF, /* binary */
    NMT_FORMAT_PROMETHEUS,
    NMT_FORMAT_HTML,
    NMT_FORMATS,
};

enum nmt_view {
    NMT_VIEW_OVERVIEW, /* whatever suits the format */
    NMT_VIEW_CATEGORY,
    NMT_VIEW_STACK,
    NMT_VIEW_FUNCTION,
    NMT_VIEW_LIBRARY,
    NMT_VIEW_THREAD,
    NMT_VIEW_SIZE,
    NMT_VIEWS,
};

/* The names that users type. */
extern const char *const nmt_format_names[NMT_FORMATS];
extern const char *const nmt_view_names[NMT_VIEWS];
extern const char *const nmt_metric_names[NMT_METRICS];

/* Zeroed options give the one-screen text report. */
struct nmt_render_options {
    enum nmt_format format;
    enum nmt_view view;
    enum nmt_metric metric;
    bool metric_chosen; /* otherwise the text report picks the metrics that tell the most */
    enum nmt_scale scale;
    bool detail;        /* in text: every row and frame, and the address map */
    const char *filter; /* keeps rows with this text in a name, in any letter case; or NULL */
    size_t top;         /* the most rows in a list; 0 for the format's default */
    struct nmt_skips {
        const char **at;
        size_t count;
    } skips;               /* further wrappers: see skip.h */
    const char *recording; /* the snapshot's file, for the commands that a page gives; or NULL */
    bool colour;
    unsigned columns; /* the terminal's width, or 0 */
    FILE *notes;      /* gets the losses and warnings if the format has no room for them; or NULL */
};

/* Whether the output would show stacks. If not, a summary is enough, and quicker to read. */
bool nmt_render_needs_detail(const struct nmt_render_options *options);

/* Whether it would show the sizes of blocks. */
bool nmt_render_needs_sizes(const struct nmt_render_options *options);

/* Fails if the snapshot lacks the metric, and says how to get it. */
bool nmt_check_metric(const struct nmt_snapshot *snapshot, enum nmt_metric metric,
                      struct nmt_error *error);

/* Fails if the size view cannot be shown with these options, and says why. */
bool nmt_check_size_view(const struct nmt_snapshot *snapshot,
                         const struct nmt_render_options *options, struct nmt_error *error);

/* Fails if the snapshot lacks what the options need, or memory runs out. The caller checks out for
 * write errors. */
bool nmt_render(FILE *out, const struct nmt_snapshot *snapshot,
                const struct nmt_render_options *options, struct nmt_error *error);

/* About ten lines of text, for the end of a run. Obeys scale, skips, colour and columns. */
bool nmt_render_summary(FILE *out, const struct nmt_snapshot *snapshot,
                        const struct nmt_render_options *options, struct nmt_error *error);

/* Gives the view a metric that it has, as nmt_render() does. Fails if another was chosen. */
bool nmt_render_settle(struct nmt_render_options *options, struct nmt_error *error);

#endif
