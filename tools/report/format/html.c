/* One page that needs no network. The build makes its fixed part from web/, and two elements of
 * data follow that: the report, as JSON, and the profile, as columns. The script sums every figure
 * of a stack, call or function from that one profile, and puts names into the page only as text. */
#include "report/format/html.h"

#include "base/compiler.h"
#include "report/format/embed.h"
#include "report/format/names.h"
#include "report/format/text.h"
#include "report/format/writers.h"

NMT_EMBED(nmt_web_page, NMT_WEB_PAGE);

enum { NS_PER_MS = 1000000 };

/* What shares are taken of: all stacks, whatever the filter. Estimates need not match the total. */
static int64_t whole_of(const struct nmt_snapshot *snapshot, enum nmt_metric metric)
{
    int64_t whole = snapshot->has_detail ? 0 : snapshot->categories.at[NMT_ALL].values[metric];
    NMT_EACH (site, snapshot->sites)
        whole += site->values[metric];
    return whole;
}

static json_t *metrics_value(struct nmt_page *page)
{
    static const int64_t only_committed[NMT_METRICS] = {[NMT_METRIC_COMMITTED] = 1};
    json_t *array = json_array();
    for (size_t i = 0; i < NMT_METRICS; i++) {
        const enum nmt_metric metric = nmt_metrics_in_order[i];
        if (!nmt_snapshot_has_metric(page->snapshot, metric))
            continue;
        const bool with_committed =
            metric != NMT_METRIC_COMMITTED && nmt_weight(page, only_committed, metric) != 0;
        nmt_json_append(page, array,
                        json_pack("{ss ss ss ss sb sb sI}", "name", nmt_metric_names[metric],
                                  "title", nmt_metric_titles[metric], "heading",
                                  nmt_text_heading(page, metric), "companion",
                                  nmt_metric_names[nmt_metric_companions[metric]], "isCount",
                                  nmt_metric_is_count(metric), "ranksWithCommitted", with_committed,
                                  "whole", (json_int_t)whole_of(page->snapshot, metric)));
    }
    return array;
}

static json_t *options_value(struct nmt_page *page)
{
    const struct nmt_render_options *options = page->options;
    return json_pack("{ss ss ss sI si}", "view", nmt_view_names[options->view], "metric",
                     nmt_metric_names[nmt_text_lead_metric(page)], "filter",
                     options->filter != NULL ? nmt_name_printable(page, options->filter) : "",
                     "top", (json_int_t)options->top, "scale", (int)options->scale);
}

static json_t *timeline_value(struct nmt_page *page)
{
    json_t *array = json_array();
    NMT_EACH (point, page->snapshot->timeline) {
        const int64_t age_ns = point->unix_ns - page->snapshot->process.started_unix_ns;
        nmt_json_append(page, array,
                        json_pack("{sI sI sI}", "ms", (json_int_t)(age_ns / NS_PER_MS), "live",
                                  (json_int_t)point->live_bytes, "committed",
                                  (json_int_t)point->committed_bytes));
    }
    return array;
}

static json_t *report_value(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const struct nmt_process *process = &snapshot->process;
    const char *recording = page->options->recording != NULL ? page->options->recording : "";
    json_t *report = json_pack("{ss ss ss sb}", "pid", nmt_id_text(process->id).text, "program",
                               nmt_name_base(page, process->executable), "recording",
                               nmt_name_printable(page, recording), "isDiff", snapshot->is_diff);
    nmt_json_set(page, report, "hasStacks",
                 json_boolean(snapshot->sites.count > 0 && snapshot->nodes.count > 1));
    nmt_json_set(page, report, "options", options_value(page));
    nmt_json_set(page, report, "metrics", metrics_value(page));
    nmt_json_set(page, report, "notes", nmt_json_notes(page));
    nmt_json_set(page, report, "timeline", timeline_value(page));
    nmt_html_add_text(page, report);
    return report;
}

/* With no '<' in it, no name can end the element that holds it. */
static int write_json(const char *json, size_t bytes, void *out)
{
    for (const char *end = json + bytes; json < end; json++) {
        if (*json == '<')
            fputs_unlocked("\\u003c", out);
        else
            fputc_unlocked(*json, out);
    }
    return 0;
}

void nmt_write_html(struct nmt_page *page)
{
    json_t *report = report_value(page);
    fprintf(page->out, "%s<script type=\"application/json\" id=\"report\">", nmt_web_page);
    page->out_of_memory |= json_dump_callback(report, write_json, page->out, JSON_COMPACT) != 0;
    json_decref(report);
    fputs("</script>\n<script type=\"application/octet-stream\" id=\"profile\">", page->out);
    nmt_html_write_profile(page);
    fputs("</script>\n", page->out);
}
