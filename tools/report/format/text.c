/* Decides what the text report shows. By default it fits a screen, and follows the evidence: a
 * program that freed everything is shown at its peak, one that maps its memory by its mappings. */
#include "report/format/text.h"

#include "base/compiler.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/writers.h"

enum {
    OVERVIEW_STACKS = 6, /* shared among the metrics */
    OVERVIEW_CATEGORIES = 8,
    OVERVIEW_PROCESSES = 10,
    OVERVIEW_ROWS = 3,
    VIEW_ROWS = 30,
    VIEW_STACKS = 10,
    MAX_METRICS = 3,
};

/* The metrics worth a list of stacks, the most telling first. */
struct plan {
    enum nmt_metric at[MAX_METRICS];
    size_t count;
};

static void plan_if(struct plan *plan, bool telling, enum nmt_metric metric)
{
    if (telling && plan->count < MAX_METRICS)
        plan->at[plan->count++] = metric;
}

static struct plan make_plan(const struct nmt_page *page)
{
    const struct nmt_category_row *all = &page->snapshot->categories.at[NMT_ALL];
    struct plan plan = {.at = {page->options->metric}};
    if (page->options->metric_chosen || page->options->view == NMT_VIEW_SIZE)
        return (struct plan){{page->options->metric}, 1};
    int64_t live = all->values[NMT_METRIC_LIVE_BYTES], peak = all->peak_bytes;
    int64_t reserved = all->values[NMT_METRIC_RESERVED];
    int64_t committed = all->values[NMT_METRIC_COMMITTED];
    plan_if(&plan, all->values[NMT_METRIC_LOST_BYTES] != 0, NMT_METRIC_LOST_BYTES);
    if (page->snapshot->is_diff) {
        plan_if(&plan, true, NMT_METRIC_LIVE_BYTES);
        plan_if(&plan, committed != 0 || reserved != 0,
                committed != 0 ? NMT_METRIC_COMMITTED : NMT_METRIC_RESERVED);
        return plan;
    }
    if (nmt_snapshot_sums_ended(page->snapshot)) {
        plan_if(&plan, true, NMT_METRIC_AT_PEAK);
        plan_if(&plan, true, NMT_METRIC_TOTAL_BYTES);
        return plan;
    }
    bool past_peak = live<peak - peak / 3, mostly_mapped = committed> peak;
    bool running = page->snapshot->process.state == NMT_PROCESS_RUNNING;
    plan_if(&plan, mostly_mapped && !page->options->detail, NMT_METRIC_COMMITTED);
    plan_if(&plan, past_peak && !running, NMT_METRIC_AT_PEAK);
    plan_if(&plan, live > 0, NMT_METRIC_LIVE_BYTES);
    plan_if(&plan, past_peak && running, NMT_METRIC_AT_PEAK);
    if (page->options->detail) {
        plan_if(&plan, reserved > 0, NMT_METRIC_RESERVED);
        return plan;
    }
    plan_if(&plan, !mostly_mapped && committed > peak / 4, NMT_METRIC_COMMITTED);
    plan_if(&plan, committed <= peak / 4 && reserved > peak, NMT_METRIC_RESERVED);
    plan_if(&plan, past_peak && plan.count < 2, NMT_METRIC_TOTAL_BLOCKS);
    return plan;
}

enum nmt_metric nmt_text_lead_metric(const struct nmt_page *page)
{
    return make_plan(page).at[0];
}

static bool has_stacks(const struct nmt_snapshot *snapshot)
{
    return snapshot->sites.count > 0 && snapshot->nodes.count > 1;
}

static void print_filter(struct nmt_page *page, struct nmt_rows rows)
{
    if (page->options->filter == NULL)
        return;
    struct nmt_ranking ranking = nmt_rank(page, rows, NMT_METRIC_LIVE_BYTES, NMT_BY_WEIGHT);
    const char *filter = nmt_name_printable(page, page->options->filter);
    const char *text = nmt_page_text(page, "nothing matches '%s'", filter);
    if (ranking.count > 0 && page->options->view == NMT_VIEW_THREAD)
        text = nmt_page_text(page, "only threads that match '%s' follow", filter);
    else if (ranking.count > 0)
        text = nmt_page_text(page, "only what matches '%s' follows, with %s live", filter,
                             nmt_page_bytes(page, ranking.total).text);
    nmt_page_paragraph(page, NMT_STYLE_BOLD, "Filter", text);
}

static bool shows_verdict(const struct nmt_page *page, enum nmt_metric metric)
{
    return metric == NMT_METRIC_LOST_BYTES &&
           page->snapshot->leaks.count + page->snapshot->holders.count > 0;
}

static void print_stacks(struct nmt_page *page, struct plan plan)
{
    const bool *kept = nmt_sites_kept(page);
    if (kept == NULL)
        return;
    if (!shows_verdict(page, plan.at[0]))
        nmt_text_rows(page, nmt_rows_of_sites(page, kept, NMT_BY_LIBRARY_UNCATEGORISED), plan.at[0],
                      page->snapshot->categories.count > 1 ? "No category, by library" : "Library",
                      OVERVIEW_ROWS);
    size_t lists = NMT_MAX(plan.count + (page->snapshot->growth.count > 0), 1);
    size_t each = NMT_MAX(OVERVIEW_STACKS / lists, 2);
    nmt_text_growth(page, kept, each);
    bool whole = page->options->detail;
    struct nmt_rows rows = nmt_rows_of_sites(page, kept, whole ? NMT_BY_SITE : NMT_BY_GIST);
    /* The table of leaks says more than a list of gists, unless that has estimates. */
    const bool is_sampled = page->snapshot->process.sample_bytes != 0;
    NMT_EACH (metric, plan) {
        if (shows_verdict(page, *metric))
            nmt_text_leaks(page, kept, each);
        if (!shows_verdict(page, *metric) || whole || is_sampled)
            (whole ? nmt_text_stacks : nmt_text_gists)(page, rows, *metric, each);
        if (shows_verdict(page, *metric) && page->options->metric_chosen)
            nmt_text_holders(page, kept, OVERVIEW_ROWS);
    }
}

static void print_hints(struct nmt_page *page)
{
    fputc('\n', page->out);
    if (page->showed_unnamed)
        nmt_page_print(
            page, NMT_STYLE_DIM,
            "A frame shown as module+0xoffset has no symbol; debug symbols would name it.\n");
    nmt_page_print(
        page, NMT_STYLE_DIM,
        "More: --view stack|function|library|category|thread|size, --metric M, --detail\n");
}

static void print_overview(struct nmt_page *page, struct plan plan)
{
    bool detail = page->options->detail;
    nmt_text_members(page, plan.at[0], OVERVIEW_PROCESSES);
    nmt_text_categories(page, plan.at[0], OVERVIEW_CATEGORIES);
    nmt_text_spaces(page, OVERVIEW_ROWS);
    if (detail) {
        nmt_text_threads(page, VIEW_ROWS);
        nmt_text_thread_stacks(page, VIEW_ROWS);
        nmt_text_timeline(page);
    }
    if (detail && page->snapshot->has_sizes)
        nmt_text_histogram(page, NMT_METRIC_LIVE_BYTES);
    if (has_stacks(page->snapshot) || shows_verdict(page, plan.at[0]))
        print_stacks(page, plan);
    if (detail && page->options->filter == NULL)
        nmt_text_address_map(page);
    nmt_text_others(page, OVERVIEW_ROWS);
    if (!detail && has_stacks(page->snapshot))
        print_hints(page);
}

void nmt_write_text(struct nmt_page *page)
{
    enum nmt_view view = page->options->view;
    struct plan plan = make_plan(page);
    struct nmt_rows rows = {0};
    if (view != NMT_VIEW_OVERVIEW || page->options->filter != NULL)
        rows = nmt_rows_of_view(page, nmt_plain_view(page));
    nmt_text_title(page);
    nmt_text_totals(page);
    nmt_text_notes(page);
    print_filter(page, rows);
    switch (view) {
    case NMT_VIEW_CATEGORY:
        nmt_text_categories(page, plan.at[0], SIZE_MAX);
        break;
    case NMT_VIEW_STACK:
        nmt_text_stacks(page, rows, plan.at[0], VIEW_STACKS);
        break;
    case NMT_VIEW_FUNCTION:
        nmt_text_rows(page, rows, plan.at[0], "Function", VIEW_ROWS);
        break;
    case NMT_VIEW_LIBRARY:
        nmt_text_rows(page, rows, plan.at[0], "Library", VIEW_ROWS);
        break;
    case NMT_VIEW_THREAD:
        nmt_text_threads(page, VIEW_ROWS);
        nmt_text_thread_stacks(page, VIEW_ROWS);
        break;
    case NMT_VIEW_SIZE:
        nmt_text_histogram(page, plan.at[0]);
        if (has_stacks(page->snapshot))
            nmt_text_stack_sizes(page, plan.at[0], VIEW_STACKS);
        break;
    default:
        print_overview(page, plan);
    }
}

void nmt_write_summary(struct nmt_page *page)
{
    const struct nmt_process *process = &page->snapshot->process;
    nmt_page_print(page, NMT_STYLE_BOLD, "nmt: %s (process %s) %s%s\n",
                   nmt_name_base(page, process->executable), nmt_id_text(process->id).text,
                   nmt_process_story(page), nmt_tree_story(page));
    nmt_text_totals(page);
    nmt_text_notes(page);
    struct plan plan = make_plan(page);
    nmt_text_categories(page, plan.at[0], OVERVIEW_ROWS);
    if (has_stacks(page->snapshot))
        nmt_text_outlines(page, nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_OUTLINE),
                          plan.at[0], OVERVIEW_ROWS);
    nmt_text_members(page, plan.at[0], OVERVIEW_ROWS);
    nmt_text_others(page, OVERVIEW_ROWS);
}
