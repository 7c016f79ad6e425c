/* The head of the text report: whose memory it is, how much, and what to be wary of. */
#include "report/format/names.h"
#include "report/format/notes.h"
#include "report/format/text.h"

void nmt_text_title(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const struct nmt_process *process = &snapshot->process;
    const char *command = nmt_name_printable(
        page, *process->command != '\0' ? nmt_process_title(process) : process->executable);
    if (!page->options->detail)
        command = nmt_name_fit(page, command, nmt_page_columns(page));
    nmt_page_print(page, NMT_STYLE_BOLD, "%s", command);
    fprintf(page->out, "\nProcess %s", nmt_id_text(process->id).text);
    if (nmt_id_pid(process->id) != process->pid)
        fprintf(page->out, " (%u in its container)", process->pid);
    fprintf(page->out, ", %s%s", nmt_process_story(page), nmt_tree_story(page));
    if (snapshot->is_diff)
        fprintf(page->out, "\nChanges from %s to %s", nmt_date(snapshot->baseline_unix_ns).text,
                nmt_date(snapshot->taken_unix_ns).text);
    else
        nmt_page_print(page, NMT_STYLE_DIM, " (%s)", nmt_date(snapshot->taken_unix_ns).text);
    fputs("\n\n", page->out);
}

static void print_total(struct nmt_page *page, const char *label, const char *text)
{
    nmt_page_paragraph(page, NMT_STYLE_BOLD, label, text);
}

/* In a diff, what a total has come to. */
static const char *outcome(struct nmt_page *page, enum nmt_metric metric)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (snapshot->categories_before.count == 0)
        return nmt_snapshot_sums_ended(snapshot) && nmt_metric_is_mapped(metric) ? " at their ends"
                                                                                 : "";
    int64_t bytes = snapshot->categories_before.at[NMT_ALL].values[metric] +
                    snapshot->categories.at[NMT_ALL].values[metric];
    return nmt_page_text(page, " (now %s)", nmt_bytes(bytes, page->options->scale).text);
}

static const char *peak_text(struct nmt_page *page, int64_t bytes)
{
    const bool is_bound = page->snapshot->members.count > 1 && !page->snapshot->is_diff;
    return nmt_page_text(page, "%s%s", is_bound ? "at most " : "",
                         nmt_page_bytes(page, bytes).text);
}

static void print_heap(struct nmt_page *page)
{
    const struct nmt_category_row *all = &page->snapshot->categories.at[NMT_ALL];
    const int64_t *values = all->values;
    if ((page->snapshot->process.flags & NMT_LEDGER_HEAP_HIDDEN) &&
        values[NMT_METRIC_TOTAL_BLOCKS] == 0) {
        print_total(page, "Heap", "not visible");
        return;
    }
    print_total(
        page, "Heap",
        nmt_page_text(page, "%s %s in %s%s; peak %s",
                      nmt_page_bytes(page, values[NMT_METRIC_LIVE_BYTES]).text,
                      nmt_snapshot_sums_ended(page->snapshot) ? "left at the processes' ends,"
                                                              : "live",
                      nmt_page_counted(page, values[NMT_METRIC_LIVE_BLOCKS], "block").text,
                      outcome(page, NMT_METRIC_LIVE_BYTES), peak_text(page, all->peak_bytes)));
    if (page->snapshot->has_lost)
        print_total(
            page, "Lost",
            nmt_page_text(page, "%s in %s%s",
                          nmt_page_bytes(page, values[NMT_METRIC_LOST_BYTES]).text,
                          nmt_page_counted(page, values[NMT_METRIC_LOST_BLOCKS], "block").text,
                          outcome(page, NMT_METRIC_LOST_BYTES)));
    struct nmt_figure temporary = nmt_page_count(page, values[NMT_METRIC_TEMPORARY]);
    print_total(page, "Churn",
                nmt_page_text(page, "%s allocated in %s%s",
                              nmt_page_bytes(page, values[NMT_METRIC_TOTAL_BYTES]).text,
                              nmt_page_counted(page, values[NMT_METRIC_TOTAL_BLOCKS], "block").text,
                              page->snapshot->has_temporary
                                  ? nmt_page_text(page, "; %s temporary", temporary.text)
                                  : ""));
    if (all->arenas != 0 || all->arena_bytes != 0 || all->arena_peak_bytes != 0)
        print_total(page, "Arenas",
                    nmt_page_text(page, "%s in %s, within heap or mapped memory; peak %s",
                                  nmt_page_bytes(page, all->arena_bytes).text,
                                  nmt_page_counted(page, all->arenas, "arena").text,
                                  peak_text(page, all->arena_peak_bytes)));
}

static void print_mappings(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const struct nmt_category_row *all = &snapshot->categories.at[NMT_ALL];
    int64_t reserved = all->values[NMT_METRIC_RESERVED];
    int64_t committed = all->values[NMT_METRIC_COMMITTED];
    if (reserved != 0 || committed != 0 || all->peak_committed_bytes != 0)
        print_total(page, "Mapped",
                    nmt_page_text(page, "%s reserved, %s committed%s; peak %s committed",
                                  nmt_page_bytes(page, reserved).text,
                                  nmt_page_bytes(page, committed).text,
                                  outcome(page, NMT_METRIC_COMMITTED),
                                  peak_text(page, all->peak_committed_bytes)));
    if (snapshot->allocator_reserved_bytes != 0 || snapshot->allocator_committed_bytes != 0)
        print_total(page, "malloc",
                    nmt_page_text(page, "%s reserved, %s committed by %s to hold the heap",
                                  nmt_page_bytes(page, snapshot->allocator_reserved_bytes).text,
                                  nmt_page_bytes(page, snapshot->allocator_committed_bytes).text,
                                  nmt_name_base(page, snapshot->process.allocator)));
}

static void print_thread_stacks(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (snapshot->stack_threads == 0 && snapshot->stack_reserved_bytes == 0)
        return;
    struct nmt_figure touched = nmt_page_bytes(page, snapshot->stack_touched_bytes);
    print_total(page, "Threads",
                nmt_page_text(page, "%s with %s of stack reserved%s",
                              nmt_page_counted(page, snapshot->stack_threads, "thread").text,
                              nmt_page_bytes(page, snapshot->stack_reserved_bytes).text,
                              snapshot->has_touched_bytes
                                  ? nmt_page_text(page, ", %s touched", touched.text)
                                  : ""));
}

static void print_trend(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    if (snapshot->timeline.count < 2)
        return;
    const struct nmt_timeline_point *first = snapshot->timeline.at;
    const struct nmt_timeline_point *last = first + snapshot->timeline.count - 1;
    enum nmt_scale scale = page->options->scale;
    print_total(page, "Trend",
                nmt_page_text(page, "heap and committed memory went from %s to %s in %s",
                              nmt_bytes(first->live_bytes + first->committed_bytes, scale).text,
                              nmt_bytes(last->live_bytes + last->committed_bytes, scale).text,
                              nmt_duration(last->unix_ns - first->unix_ns).text));
}

static void print_cost(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    const char *extent = "";
    if (snapshot->process.level == NMT_LEVEL_SUMMARY)
        extent = ", at summary level (no stacks)";
    else if (snapshot->has_detail && !snapshot->is_diff)
        extent = nmt_page_text(page, ", for %s",
                               nmt_page_counted(page, (int64_t)snapshot->sites.count,
                                                snapshot->process.level == NMT_LEVEL_SAMPLED
                                                    ? "sampled stack"
                                                    : "stack")
                                   .text);
    print_total(
        page, "nmt",
        nmt_page_text(page, "%s of its own memory%s",
                      nmt_page_bytes(page, snapshot->own_bytes + snapshot->ledger_bytes).text,
                      extent));
}

void nmt_text_totals(struct nmt_page *page)
{
    print_heap(page);
    print_mappings(page);
    print_thread_stacks(page);
    print_trend(page);
    print_cost(page);
}

void nmt_text_notes(struct nmt_page *page)
{
    struct nmt_notes notes = nmt_page_notes(page);
    NMT_EACH (note, notes)
        nmt_page_paragraph(page, NMT_STYLE_WARNING, "Note", *note);
}
