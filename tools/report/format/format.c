#include "report/format/notes.h"
#include "report/format/writers.h"

const char *const nmt_format_names[NMT_FORMATS] = {"text",  "folded",     "json",
                                                   "pprof", "prometheus", "html"};
const char *const nmt_view_names[NMT_VIEWS] = {"overview", "category", "stack", "function",
                                               "library",  "thread",   "size"};
const char *const nmt_metric_names[NMT_METRICS] = {
    "live-bytes", "live-blocks", "total-bytes", "total-blocks", "at-peak",
    "lost",       "lost-blocks", "temporary",   "reserved",     "committed"};

static void (*const writers[NMT_FORMATS])(struct nmt_page *page) = {
    [NMT_FORMAT_TEXT] = nmt_write_text,
    [NMT_FORMAT_FOLDED] = nmt_write_folded,
    [NMT_FORMAT_JSON] = nmt_write_json,
    [NMT_FORMAT_PPROF] = nmt_write_pprof,
    [NMT_FORMAT_PROMETHEUS] = nmt_write_prometheus,
    [NMT_FORMAT_HTML] = nmt_write_html,
};

static bool groups_stacks(enum nmt_view view)
{
    return view == NMT_VIEW_STACK || view == NMT_VIEW_FUNCTION || view == NMT_VIEW_LIBRARY;
}

bool nmt_render_needs_detail(const struct nmt_render_options *options)
{
    if (options->metric == NMT_METRIC_TEMPORARY) /* only sites count it */
        return true;
    if (options->format == NMT_FORMAT_PROMETHEUS)
        return groups_stacks(options->view) || options->view == NMT_VIEW_SIZE;
    return options->view != NMT_VIEW_CATEGORY || options->format == NMT_FORMAT_HTML;
}

bool nmt_render_needs_sizes(const struct nmt_render_options *options)
{
    return options->view == NMT_VIEW_SIZE ||
           (options->detail && nmt_render_needs_detail(options) &&
            (options->format == NMT_FORMAT_TEXT || options->format == NMT_FORMAT_JSON ||
             options->format == NMT_FORMAT_HTML));
}

/* Where sizes were not counted, the means of the stacks stand in. */
bool nmt_check_size_view(const struct nmt_snapshot *snapshot,
                         const struct nmt_render_options *options, struct nmt_error *error)
{
    if (options->metric != NMT_METRIC_LIVE_BYTES && options->metric != NMT_METRIC_LIVE_BLOCKS)
        return nmt_fail(error, "the size view has only the metrics live-bytes and live-blocks");
    if (!snapshot->has_detail)
        return nmt_fail(error, "the size view needs stacks, and only a summary was read");
    const bool may_guess = !snapshot->is_diff && snapshot->nodes.count > 1 &&
                           options->format != NMT_FORMAT_PROMETHEUS; /* which has no notes */
    if (snapshot->has_sizes || may_guess)
        return true;
    return nmt_fail(error, "the sizes of the blocks were not counted%s: that takes " NMT_SIZES_NEED,
                    snapshot->is_diff ? " on both sides" : "");
}

/* Threads are counted by what they allocated: a block has no owner among them. */
bool nmt_render_settle(struct nmt_render_options *options, struct nmt_error *error)
{
    if (options->view != NMT_VIEW_THREAD || options->metric == NMT_METRIC_TOTAL_BYTES ||
        options->metric == NMT_METRIC_TOTAL_BLOCKS)
        return true;
    if (options->metric_chosen)
        return nmt_fail(error, "the thread view has only the metrics total-bytes and total-blocks");
    options->metric = NMT_METRIC_TOTAL_BYTES;
    return true;
}

bool nmt_check_metric(const struct nmt_snapshot *snapshot, enum nmt_metric metric,
                      struct nmt_error *error)
{
    if (nmt_snapshot_has_metric(snapshot, metric))
        return true;
    const char *name = nmt_metric_names[metric], *both = snapshot->is_diff ? " on both sides" : "";
    if (nmt_metric_is_lost(metric))
        return nmt_fail(error,
                        "the metric %s needs a scan for leaks%s: use `nmt leaks PID`, or record "
                        "with `nmt run --leaks`",
                        name, both);
    return nmt_fail(error, "the metric %s needs stacks at detail level%s: %s", name, both,
                    snapshot->process.level != NMT_LEVEL_DETAIL
                        ? "track the process with `--level detail` or NMT_LEVEL=detail"
                    : snapshot->has_detail
                        ? "an earlier nmt recorded this, or a part is at another level"
                        : "only a summary was read");
}

bool nmt_render(FILE *out, const struct nmt_snapshot *snapshot,
                const struct nmt_render_options *options, struct nmt_error *error)
{
    struct nmt_render_options settled = *options;
    bool at_summary_level =
        snapshot->process.level == NMT_LEVEL_SUMMARY && snapshot->nodes.count == 1;
    if (groups_stacks(settled.view) && (at_summary_level || !snapshot->has_detail))
        return nmt_fail(error, "the %s view needs stacks, and %s", nmt_view_names[settled.view],
                        at_summary_level ? "the process was tracked at summary level"
                                         : "only a summary was read");
    if (settled.view == NMT_VIEW_SIZE && !nmt_check_size_view(snapshot, &settled, error))
        return false;
    if (!nmt_render_settle(&settled, error) || !nmt_check_metric(snapshot, settled.metric, error))
        return false;
    struct nmt_page page = {.out = out, .snapshot = snapshot, .options = &settled};
    writers[settled.format](&page);
    return nmt_page_close(&page, error);
}

bool nmt_render_summary(FILE *out, const struct nmt_snapshot *snapshot,
                        const struct nmt_render_options *options, struct nmt_error *error)
{
    struct nmt_render_options brief = {.scale = options->scale,
                                       .skips = options->skips,
                                       .colour = options->colour,
                                       .columns = options->columns};
    struct nmt_page page = {.out = out, .snapshot = snapshot, .options = &brief};
    nmt_write_summary(&page);
    return nmt_page_close(&page, error);
}
