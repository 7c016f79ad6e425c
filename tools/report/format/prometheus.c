/* Prometheus's text format. A process has a fixed set of series, and a bounded number for the rows
 * of one view: the largest, and one that sums the rest. */
#include "report/format/prometheus.h"

#include "base/compiler.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/text.h"
#include "report/format/writers.h"

#include <stdlib.h>
#include <string.h>

enum {
    USUAL_ROWS = 50,
    MAX_ROWS = 1000,
    MAX_LABEL_COLUMNS = 200,
    MAX_NAME_BYTES = 80,
};

/* The first are the metrics, for a whole process. ROW_FAMILIES starts the same for a view's rows.
 */
enum family_id {
    PEAK = NMT_METRICS,
    PEAK_COMMITTED,
    ARENAS,
    ARENA_BYTES,
    ALLOCATOR_RESERVED,
    ALLOCATOR_COMMITTED,
    THREADS,
    STACK_RESERVED,
    STACK_TOUCHED,
    OWN,
    LOSSES,
    FLAGS,
    GROWTH,
    RESIDENT,
    PROPORTIONAL,
    ROW_FAMILIES,
    FAMILIES = ROW_FAMILIES + NMT_METRICS,
};

static const struct family {
    const char *name, *help;
    bool counter;
} families[ROW_FAMILIES] = {
    [NMT_METRIC_LIVE_BYTES] = {"live_bytes", "Bytes in live heap blocks", false},
    [NMT_METRIC_LIVE_BLOCKS] = {"live_blocks", "Live heap blocks", false},
    [NMT_METRIC_TOTAL_BYTES] = {"allocated_bytes", "Heap bytes ever allocated", true},
    [NMT_METRIC_TOTAL_BLOCKS] = {"allocated_blocks", "Heap blocks ever allocated", true},
    [NMT_METRIC_AT_PEAK] = {"at_peak_bytes", "Bytes that were live at the heap's peak", false},
    [NMT_METRIC_LOST_BYTES] = {"lost_bytes", "Bytes in live blocks that are unreachable", false},
    [NMT_METRIC_LOST_BLOCKS] = {"lost_blocks", "Live blocks that are unreachable", false},
    [NMT_METRIC_TEMPORARY] = {"temporary_blocks", "Blocks freed right after they were made", true},
    [NMT_METRIC_RESERVED] = {"reserved_bytes", "Mapped bytes", false},
    [NMT_METRIC_COMMITTED] = {"committed_bytes", "Mapped and accessible bytes", false},
    [PEAK] = {"peak_bytes", "The most bytes that were ever live", false},
    [PEAK_COMMITTED] = {"peak_committed_bytes", "The most bytes that were ever committed", false},
    [ARENAS] = {"arenas", "Arenas", false},
    [ARENA_BYTES] = {"arena_bytes", "Bytes in arenas, which lie in blocks or mappings", false},
    [ALLOCATOR_RESERVED] = {"allocator_reserved_bytes", "Bytes that malloc has mapped", false},
    [ALLOCATOR_COMMITTED] = {"allocator_committed_bytes", "Accessible bytes of malloc's", false},
    [THREADS] = {"threads", "Threads whose stacks are known", false},
    [STACK_RESERVED] = {"thread_stacks_reserved_bytes", "Bytes reserved for thread stacks", false},
    [STACK_TOUCHED] = {"thread_stacks_touched_bytes", "Bytes touched in thread stacks", false},
    [OWN] = {"own_bytes", "Memory that nmt uses, with its ledger", false},
    [LOSSES] = {"losses", "Operations that nmt could not match or fully record", true},
    [FLAGS] = {"flag", "1 for each condition that qualifies the figures", false},
    [GROWTH] = {"steady_growth_bytes", "Bytes gained by stacks that grew steadily", false},
    [RESIDENT] = {"resident_bytes", "The kernel's resident set size", false},
    [PROPORTIONAL] = {"proportional_bytes", "The same, with shared pages split among their users",
                      false},
};

struct document {
    struct nmt_page *page;
    struct nmt_series_list *list;
};

static const struct family *family_of(int id)
{
    return &families[id >= ROW_FAMILIES ? id - ROW_FAMILIES : id];
}

static const char *lasting_text(struct document *document, const char *text)
{
    const char *stored = nmt_texts_intern(&document->list->texts, text);
    document->page->out_of_memory |= stored == NULL;
    return stored ?: "";
}

static void add(struct document *document, int family, const char *label, int64_t value)
{
    nmt_page_push(document->page, &document->list->all,
                  (struct nmt_series){family, lasting_text(document, label), value});
}

/* A printable name has no line breaks, which leaves two characters to quote. */
static const char *whole_label(struct nmt_page *page, const char *key, const char *printable)
{
    char *quoted = nmt_page_zeroed(page, strlen(printable) + 1, 2);
    if (quoted == NULL)
        return "";
    for (char *at = quoted; *printable != '\0'; *at++ = *printable++) {
        if (*printable == '"' || *printable == '\\')
            *at++ = '\\';
    }
    return nmt_page_text(page, ",%s=\"%s\"", key, quoted);
}

static const char *shortened(struct nmt_page *page, const char *name)
{
    return nmt_name_fit(page, nmt_name_printable(page, name), MAX_LABEL_COLUMNS);
}

static const char *label(struct nmt_page *page, const char *key, const char *name)
{
    return whole_label(page, key, shortened(page, name));
}

static enum nmt_view view_of(const struct nmt_render_options *options)
{
    return options->view != NMT_VIEW_OVERVIEW ? options->view : NMT_VIEW_CATEGORY;
}

static void add_totals(struct document *document)
{
    const struct nmt_snapshot *snapshot = document->page->snapshot;
    const struct nmt_category_row *all = &snapshot->categories.at[NMT_ALL];
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        if (nmt_snapshot_has_metric(snapshot, metric))
            add(document, metric, "", all->values[metric]);
    }
    add(document, PEAK, "", all->peak_bytes);
    add(document, PEAK_COMMITTED, "", all->peak_committed_bytes);
    add(document, ARENAS, "", all->arenas);
    add(document, ARENA_BYTES, "", all->arena_bytes);
    add(document, ALLOCATOR_RESERVED, "", snapshot->allocator_reserved_bytes);
    add(document, ALLOCATOR_COMMITTED, "", snapshot->allocator_committed_bytes);
    add(document, THREADS, "", snapshot->stack_threads);
    add(document, STACK_RESERVED, "", snapshot->stack_reserved_bytes);
    if (snapshot->has_touched_bytes)
        add(document, STACK_TOUCHED, "", snapshot->stack_touched_bytes);
    add(document, OWN, "", snapshot->own_bytes + snapshot->ledger_bytes);
    for (int loss = 0; loss < NMT_LOSS_KINDS; loss++)
        add(document, LOSSES, label(document->page, "kind", nmt_loss_names[loss]),
            snapshot->losses[loss]);
    for (const struct nmt_flag_name *flag = nmt_flag_names; flag->name != NULL; flag++) {
        if (snapshot->process.flags & flag->bit)
            add(document, FLAGS, label(document->page, "flag", flag->name), 1);
    }
    int64_t grown = 0;
    NMT_EACH (growth, snapshot->growth)
        grown += growth->grown_bytes;
    if (snapshot->timeline.count > 0)
        add(document, GROWTH, "", grown);
}

/* A closed transient's churn passes to its parent, and its name may come again. So in counters it
 * is its nearest named ancestor's from the start, and no figure ever moves. */
static void count_churn_by_name(struct nmt_page *page, struct nmt_rows rows)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    int64_t(*of_children)[NMT_METRICS] =
        nmt_page_zeroed(page, snapshot->categories.count, sizeof *of_children);
    for (int metric = 0; of_children != NULL && metric < NMT_METRICS; metric++) {
        if (!families[metric].counter)
            continue;
        NMT_EACH (category, snapshot->categories) {
            if (category != snapshot->categories.at && !category->is_transient)
                of_children[category->parent][metric] += category->values[metric];
        }
        NMT_EACH (row, rows) {
            const struct nmt_category_row *category = &snapshot->categories.at[row->source];
            row->values[metric] = category->is_transient
                                      ? 0
                                      : category->values[metric] - of_children[row->source][metric];
        }
    }
}

static const char *name_of(struct nmt_page *page, enum nmt_view view, const struct nmt_row *row)
{
    if (view == NMT_VIEW_STACK)
        return nmt_text_outline(page, page->snapshot->sites.at[row->source].stack,
                                MAX_LABEL_COLUMNS);
    /* A thread's ID would make ever new series. */
    return view == NMT_VIEW_THREAD ? page->snapshot->threads.at[row->source].name : row->name;
}

static void add_values(struct nmt_row *into, const struct nmt_row *row)
{
    for (int metric = 0; metric < NMT_METRICS; metric++)
        into->values[metric] += row->values[metric];
}

/* Names that differ can give one label. Such rows are summed before they are ranked, or the sum
 * would fall whenever one of them dropped out. */
static struct nmt_rows labelled_rows(struct nmt_page *page, enum nmt_view view)
{
    struct nmt_rows rows = view == NMT_VIEW_STACK
                               ? nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_OUTLINE)
                               : nmt_rows_of_view(page, view);
    if (view == NMT_VIEW_CATEGORY)
        count_churn_by_name(page, rows);
    struct nmt_rows merged = {.at = rows.at};
    struct nmt_name_list names = {0};
    NMT_EACH (row, rows) {
        row->name = shortened(page, name_of(page, view, row));
        const uint32_t number = nmt_name_number(page, &names, row->name);
        if (number < merged.count)
            add_values(&merged.at[number], row);
        else
            merged.at[merged.count++] = *row;
    }
    nmt_name_list_free(&names);
    return merged;
}

static void add_row(struct document *document, enum nmt_view view, const struct nmt_row *row,
                    bool has_counters)
{
    const char *text = whole_label(document->page, nmt_view_names[view], row->name);
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        if (nmt_rows_have_metric(document->page, metric) &&
            (families[metric].counter ? has_counters : view != NMT_VIEW_THREAD))
            add(document, ROW_FAMILIES + metric, text, row->values[metric]);
    }
}

static void add_rows(struct document *document)
{
    struct nmt_page *page = document->page;
    const enum nmt_view view = view_of(page->options);
    const struct nmt_ranking ranking =
        nmt_rank(page, labelled_rows(page, view), page->options->metric, NMT_BY_WEIGHT);
    const size_t shown = NMT_MIN(nmt_page_limit(page, ranking.count, USUAL_ROWS), MAX_ROWS);
    struct nmt_row rest = nmt_ranking_rest(ranking, shown);
    rest.name = "(other)";
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_row *row = ranking.at[i].row;
        if (shown < ranking.count && strcmp(row->name, rest.name) == 0)
            add_values(&rest, row);
        else
            add_row(document, view, row,
                    view != NMT_VIEW_CATEGORY ||
                        !page->snapshot->categories.at[row->source].is_transient);
    }
    /* The rest falls when a row rises out of it, which in a counter would look like a reset. */
    if (shown < ranking.count)
        add_row(document, view, &rest, false);
}

static void collect(struct nmt_page *page, const struct nmt_kernel_figures *kernel,
                    struct nmt_series_list *list)
{
    struct document document = {page, list};
    const struct nmt_process *process = &page->snapshot->process;
    const char *cgroup =
        kernel != NULL ? whole_label(page, "cgroup", nmt_name_printable(page, kernel->cgroup)) : "";
    list->labels = lasting_text(
        &document, nmt_page_text(page, "pid=\"%s\"%s%s", nmt_id_text(process->id).text,
                                 label(page, "program", basename(process->executable)), cgroup));
    add_totals(&document);
    if (kernel != NULL && kernel->resident_bytes != NMT_UNKNOWN)
        add(&document, RESIDENT, "", kernel->resident_bytes);
    if (kernel != NULL && kernel->proportional_bytes != NMT_UNKNOWN)
        add(&document, PROPORTIONAL, "", kernel->proportional_bytes);
    add_rows(&document);
}

bool nmt_series_collect(struct nmt_series_list *list, const struct nmt_snapshot *snapshot,
                        const struct nmt_kernel_figures *kernel,
                        const struct nmt_render_options *options)
{
    struct nmt_page page = {.snapshot = snapshot, .options = options};
    collect(&page, kernel, list);
    return nmt_page_close(&page, &(struct nmt_error){0});
}

void nmt_series_free(struct nmt_series_list *list)
{
    free(list->all.at);
    nmt_texts_free(&list->texts);
}

bool nmt_series_is_counter(const struct nmt_series *series)
{
    return family_of(series->family)->counter;
}

/* Prints the two lines that start a family, and stores its name. A change is no counter. */
static void print_head(FILE *out, const struct nmt_render_options *options, bool diff, int id,
                       char name[MAX_NAME_BYTES])
{
    const bool of_rows = id >= ROW_FAMILIES;
    const struct family *family = family_of(id);
    const char *view = of_rows ? nmt_view_names[view_of(options)] : "";
    const bool counter = family->counter && !diff;
    snprintf(name, MAX_NAME_BYTES, "nmt_%s%s%s%s%s", diff ? "diff_" : "", view, of_rows ? "_" : "",
             family->name, counter ? "_total" : "");
    const bool may_be_estimate =
        of_rows && id - ROW_FAMILIES < NMT_HEAP_METRICS && nmt_render_needs_detail(options);
    fprintf(out, "# HELP %s %s%s%s%s%s.\n# TYPE %s %s\n", name, family->help,
            of_rows ? ", by " : "", view, diff ? ": change since the baseline" : "",
            may_be_estimate ? "; an estimate where nmt_flag has sampled" : "", name,
            counter ? "counter" : "gauge");
}

/* A scrape has tens of thousands of these, and fprintf() would take most of its time. */
static void print_series(FILE *out, const char *name, const char *labels,
                         const struct nmt_series *series)
{
    char value[NMT_DECIMAL_BYTES + sizeof "} \n"] = "} ";
    stpcpy(nmt_put_decimal(value + strlen("} "), series->value), "\n");
    const char *parts[] = {name, "{", labels, series->label, value};
    for (size_t i = 0; i < NMT_COUNT_OF(parts); i++)
        fputs_unlocked(parts[i], out);
}

static void print_lists(FILE *out, const struct nmt_series_list *const *lists, size_t count,
                        const struct nmt_render_options *options, bool diff)
{
    for (int family = 0; family < FAMILIES; family++) {
        char name[MAX_NAME_BYTES] = "";
        for (size_t i = 0; i < count; i++) {
            NMT_EACH (series, lists[i]->all) {
                if (series->family != family)
                    continue;
                if (name[0] == '\0')
                    print_head(out, options, diff, family, name);
                print_series(out, name, lists[i]->labels, series);
            }
        }
    }
}

void nmt_series_print(FILE *out, const struct nmt_series_list *const *lists, size_t count,
                      const struct nmt_render_options *options)
{
    print_lists(out, lists, count, options, false);
}

void nmt_write_prometheus(struct nmt_page *page)
{
    struct nmt_series_list list = {0};
    collect(page, NULL, &list);
    print_lists(page->out, (const struct nmt_series_list *[]){&list}, 1, page->options,
                page->snapshot->is_diff);
    nmt_series_free(&list);
}
