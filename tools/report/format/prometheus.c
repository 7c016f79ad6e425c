/* Prometheus's text format. A process has a fixed set of series, and a bounded number for the rows
 * of one view: the largest, and one that sums the rest. */
#include "base/compiler.h"
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/text.h"
#include "report/format/writers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_ROWS = 50,
    MAX_ROWS = 1000,
    MAX_LABEL_COLUMNS = 200,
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
};

struct sample {
    enum family_id family;
    const char *process, *label; /* as they stand between the braces */
    int64_t value;
};

struct document {
    struct nmt_page *page;
    const char *process;
    NMT_ARRAY(struct sample) samples;
};

static void add(struct document *document, int family, const char *label, int64_t value)
{
    nmt_page_push(document->page, &document->samples,
                  (struct sample){family, document->process, label, value});
}

/* A printable name has no line breaks, which leaves two characters to quote. */
static const char *label(struct nmt_page *page, const char *key, const char *name)
{
    name = nmt_name_fit(page, nmt_name_printable(page, name), MAX_LABEL_COLUMNS);
    char *quoted = nmt_page_zeroed(page, strlen(name) + 1, 2);
    if (quoted == NULL)
        return "";
    for (char *at = quoted; *name != '\0'; *at++ = *name++) {
        if (*name == '"' || *name == '\\')
            *at++ = '\\';
    }
    return nmt_page_text(page, ",%s=\"%s\"", key, quoted);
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

/* Adds row to the one with its label. Names that differ can give one label, which a scrape would
 * reject as a duplicate. */
static void merge_row(struct nmt_rows *merged, const char *text, const struct nmt_row *row)
{
    struct nmt_row *into = merged->at;
    while (into < merged->at + merged->count && strcmp(into->name, text) != 0)
        into++;
    merged->count += into == merged->at + merged->count;
    into->name = text;
    for (int metric = 0; metric < NMT_METRICS; metric++)
        into->values[metric] += row->values[metric];
}

static void add_rows(struct document *document)
{
    struct nmt_page *page = document->page;
    enum nmt_view view = view_of(page->options);
    struct nmt_rows rows = view == NMT_VIEW_STACK
                               ? nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_OUTLINE)
                               : nmt_rows_of_view(page, view);
    struct nmt_ranking ranking = nmt_rank(page, rows, page->options->metric, NMT_BY_WEIGHT);
    size_t shown = NMT_MIN(nmt_page_limit(page, ranking.count, USUAL_ROWS), MAX_ROWS);
    struct nmt_rows merged = {.at = nmt_page_zeroed(page, shown + 1, sizeof *merged.at)};
    if (merged.at == NULL)
        return;
    for (size_t i = 0; i < shown; i++) {
        const struct nmt_row *row = ranking.at[i].row;
        const char *name = row->name;
        if (view == NMT_VIEW_STACK)
            name = nmt_text_outline(page, page->snapshot->sites.at[row->source].stack,
                                    MAX_LABEL_COLUMNS);
        else if (view == NMT_VIEW_THREAD) /* a thread's ID would make ever new series */
            name = page->snapshot->threads.at[row->source].name;
        merge_row(&merged, label(page, nmt_view_names[view], name), row);
    }
    /* The rest falls when a row rises out of it, which in a counter would look like a reset. */
    struct nmt_row rest = nmt_ranking_rest(ranking, shown);
    const char *other = label(page, nmt_view_names[view], "(other)");
    if (shown < ranking.count)
        merge_row(&merged, other, &rest);
    NMT_EACH (row, merged) {
        for (int metric = 0; metric < NMT_METRICS; metric++) {
            if (nmt_rows_have_metric(page, metric) &&
                (families[metric].counter ? row->name != other : view != NMT_VIEW_THREAD))
                add(document, ROW_FAMILIES + metric, row->name, row->values[metric]);
        }
    }
}

static void add_process(struct document *document)
{
    struct nmt_page *page = document->page;
    const struct nmt_process *process = &page->snapshot->process;
    document->process = nmt_page_text(page, "pid=\"%u\"%s", process->pid,
                                      label(page, "program", basename(process->executable)));
    add_totals(document);
    add_rows(document);
}

/* Prints the two lines that start a family, and returns its name. A change is no counter. */
static const char *print_head(struct nmt_page *page, enum family_id id)
{
    bool of_rows = id >= ROW_FAMILIES, diff = page->snapshot->is_diff;
    const struct family *family = &families[of_rows ? id - ROW_FAMILIES : id];
    const char *view = of_rows ? nmt_view_names[view_of(page->options)] : "";
    bool counter = family->counter && !diff;
    const char *name = nmt_page_text(page, "nmt_%s%s%s%s%s", diff ? "diff_" : "", view,
                                     of_rows ? "_" : "", family->name, counter ? "_total" : "");
    bool may_be_estimate =
        of_rows && id - ROW_FAMILIES < NMT_HEAP_METRICS && nmt_render_needs_detail(page->options);
    fprintf(page->out, "# HELP %s %s%s%s%s%s.\n# TYPE %s %s\n", name, family->help,
            of_rows ? ", by " : "", view, diff ? ": change since the baseline" : "",
            may_be_estimate ? "; an estimate where nmt_flag has sampled" : "", name,
            counter ? "counter" : "gauge");
    return name;
}

static void print_document(struct document *document)
{
    for (enum family_id family = 0; family < FAMILIES; family++) {
        const char *name = NULL;
        NMT_EACH (sample, document->samples) {
            if (sample->family != family)
                continue;
            if (name == NULL)
                name = print_head(document->page, family);
            fprintf(document->page->out, "%s{%s%s} %" PRId64 "\n", name, sample->process,
                    sample->label, sample->value);
        }
    }
    free(document->samples.at);
}

void nmt_write_metrics(struct nmt_page *page, const struct nmt_snapshot *const *snapshots,
                       size_t count)
{
    struct document document = {.page = page};
    for (size_t i = 0; i < count; i++) {
        nmt_page_turn(page, snapshots[i]);
        add_process(&document);
    }
    print_document(&document);
}

void nmt_write_prometheus(struct nmt_page *page)
{
    nmt_write_metrics(page, &page->snapshot, 1);
}
