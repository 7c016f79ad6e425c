/* The page at /: the running processes and the kept ones, with their sizes and links. It has no
 * script, and its policy allows none. */
#include "serve/listings.h"

#include "base/compiler.h"
#include "report/format/embed.h"
#include "report/format/names.h"
#include "serve/kept.h"
#include "serve/recorder.h"

#include <inttypes.h>

NMT_EMBED(cli_index_head, CLI_SERVE_FOLDER "/index.html");

enum {
    MOST_ROWS = 1000,
    MOST_TITLE_BYTES = 500, /* more than the three lines that are shown */
    FIGURES = 3,
};

struct row {
    nmt_process_id id;
    const char *query, *title, *cgroup;
    const char *story; /* of a kept one, or "" */
    bool has_children;
    int64_t figures[FIGURES];
};

static void print_text(struct nmt_page *page, const char *name)
{
    for (const char *at = nmt_name_printable(page, name); *at != '\0'; at++) {
        if (strchr("<>&\"'", *at) != NULL)
            fprintf(page->out, "&#%d;", *at);
        else
            fputc_unlocked(*at, page->out);
    }
}

/* Links are relative, so that they work under a proxy's prefix. */
static void print_row(struct nmt_page *page, const char *const *headings, const struct row *row)
{
    FILE *out = page->out;
    fprintf(out, "<tr><td class=pid>%s<td class=process><a class=title href=\"report?%s\">",
            nmt_id_text(row->id).text, row->query);
    print_text(page, *row->title != '\0' ? nmt_page_text(page, "%.*s", MOST_TITLE_BYTES, row->title)
                                         : "(no title)");
    fprintf(out, "</a><small>%s", row->story);
    if (row->cgroup[0] != '\0' && strcmp(row->cgroup, "/") != 0) {
        fputs(row->story[0] != '\0' ? " &middot; " : "", out);
        print_text(page, row->cgroup);
    }
    fputs("</small>", out);
    for (int i = 0; i < FIGURES; i++)
        fprintf(out, "<td class=size data-label=%s>%s", headings[i],
                row->figures[i] >= 0 ? nmt_bytes(row->figures[i], NMT_SCALE_AUTO).text : "&ndash;");
    fputs("<td class=links>", out);
    if (row->has_children)
        fprintf(out, "<a href=\"report?%s&amp;tree=1\">tree</a> ", row->query);
    fprintf(out, "<a href=\"debug/pprof/heap?%s\" download=\"%s.pb.gz\">pprof</a>\n", row->query,
            nmt_id_text(row->id).text);
}

static void begin_table(FILE *out, const char *const *headings)
{
    fputs("<table><thead><tr><th class=pid>PID<th>Process", out);
    for (int i = 0; i < FIGURES; i++)
        fprintf(out, "<th class=size>%s", headings[i]);
    fputs("<td class=links><tbody>\n", out);
}

static int compare_ids(const void *a, const void *b)
{
    return NMT_ORDER(*(const nmt_process_id *)a, *(const nmt_process_id *)b);
}

static int most_resident_first(const void *a, const void *b)
{
    const struct cli_counted *one = a, *other = b;
    return NMT_ORDER(other->figures->resident_bytes, one->figures->resident_bytes)
               ?: NMT_ORDER(one->id, other->id);
}

static void print_running(struct nmt_page *page, struct cli_census *census)
{
    static const char *const headings[FIGURES] = {"Resident", "Heap", "Committed"};
    FILE *out = page->out;
    const size_t count = census->readable.count;
    fputs("<h2 id=running>Running</h2>\n", out);
    if (census->unreadable > 0)
        fprintf(out, "<p>%zu more cannot be read. That may take root.</p>\n", census->unreadable);
    nmt_process_id *parents = nmt_page_zeroed(page, count, sizeof *parents);
    if (count == 0 || parents == NULL) {
        fputs("<p>No process is tracked. <code>nmt run</code> starts one, and <code>nmt attach"
              "</code> joins one.</p>\n",
              out);
        return;
    }
    for (size_t i = 0; i < count; i++)
        parents[i] = (nmt_process_id)census->readable.at[i].figures->parent_pid;
    qsort(parents, count, sizeof *parents, compare_ids);
    nmt_array_sort(&census->readable, most_resident_first);
    begin_table(out, headings);
    for (size_t i = 0; i < NMT_MIN(count, MOST_ROWS); i++) {
        const nmt_process_id id = census->readable.at[i].id;
        const struct cli_figures *figures = census->readable.at[i].figures;
        print_row(page, headings,
                  &(struct row){
                      id,
                      nmt_page_text(page, "pid=%s", nmt_id_text(id).text),
                      figures->title,
                      figures->cgroup,
                      "",
                      bsearch(&id, parents, count, sizeof id, compare_ids) != NULL,
                      {figures->resident_bytes, figures->live_bytes, figures->committed_bytes}});
    }
    fputs("</table>\n", out);
    if (count > MOST_ROWS)
        fprintf(out, "<p>%zu smaller ones are in <a href=targets>/targets</a>.</p>\n",
                count - MOST_ROWS);
}

/* Those that exited come after the others, of which they would otherwise hide the last. */
static int last_killed_first(const void *a, const void *b)
{
    const struct cli_kept *one = *(void *const *)a, *other = *(void *const *)b;
    return NMT_ORDER(one->has_exited, other->has_exited)
               ?: NMT_ORDER(other->ended_unix_ns, one->ended_unix_ns);
}

static void print_kept(struct nmt_page *page, cli_entries *all)
{
    static const char *const headings[FIGURES] = {"Peak", "Heap", "Committed"};
    FILE *out = page->out;
    fputs("<h2 id=ended>Ended</h2>\n", out);
    if (all->count == 0) {
        fputs(cli_recorder_is_on() ? "<p>None yet. A process that ends is kept here.</p>\n"
                                   : "<p>None are kept, as <code>--keep 0</code> asks.</p>\n",
              out);
        return;
    }
    nmt_array_sort(all, last_killed_first);
    begin_table(out, headings);
    NMT_EACH (each, *all) {
        const struct cli_kept *kept = *each;
        const char *story = nmt_page_text(
            page, "%s %s, %s after its start%s", kept->has_exited ? "Exited" : "<b>Found dead</b>",
            nmt_date(kept->ended_unix_ns).text,
            nmt_duration(kept->ended_unix_ns - kept->started_unix_ns).text,
            kept->snapshot != NULL ? "; not on disk" : "");
        print_row(page, headings,
                  &(struct row){kept->id,
                                nmt_page_text(page, "pid=%s&amp;started=%" PRIu64,
                                              nmt_id_text(kept->id).text, kept->entry.key.second),
                                kept->title,
                                kept->cgroup,
                                story,
                                false,
                                {kept->peak_bytes, kept->live_bytes, kept->committed_bytes}});
    }
    fputs("</table>\n", out);
}

bool cli_list_index(struct cli_exchange *exchange, const struct nmt_render_options *options)
{
    struct nmt_page page = {.out = exchange->body, .options = options};
    cli_entries kept = {0};
    cli_rcu_read_begin();
    struct cli_census census = cli_take_census(&page);
    CLI_TABLE_EACH (struct cli_kept, each, &cli_kept_processes) {
        if (each->id != 0) /* otherwise it cannot be read */
            nmt_page_push(&page, &kept, each);
    }
    fprintf(page.out,
            "%s<nav><a href=#running>%s running</a> <a href=#ended>%s ended</a> "
            "<a href=metrics>/metrics</a> <a href=targets>/targets</a></nav></header>\n",
            cli_index_head, nmt_count((int64_t)census.readable.count).text,
            nmt_count((int64_t)kept.count).text);
    print_running(&page, &census);
    print_kept(&page, &kept);
    cli_rcu_read_end();
    free(census.readable.at);
    free(kept.at);
    return nmt_page_close(&page, &exchange->error);
}
