/* One page that needs no network: web/ is built into the library, and the data goes in as JSON.
 * The script puts names into the page only as text. */
#include "base/compiler.h"
#include "report/format/calls.h"
#include "report/format/json_values.h"
#include "report/format/notes.h"
#include "report/format/text.h"
#include "report/format/writers.h"

#include <string.h>

#define EMBED(name, file)                                                                          \
    extern NMT_HIDDEN const char(name)[];                                                          \
    __asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name                    \
            ": .incbin \"" NMT_WEB_FOLDER "/" file "\"\n.byte 0\n.popsection")

EMBED(nmt_web_body, "body.html");
EMBED(nmt_web_style, "report.css");
EMBED(nmt_web_units, "units.js");
EMBED(nmt_web_flame, "flame.js");
EMBED(nmt_web_timeline, "timeline.js");
EMBED(nmt_web_main, "report.js");

enum {
    MAX_CALLS = 50000, /* more would make the page slow, and are too narrow to see */
    TABLE_ROWS = 25,
    OUTLINE_COLUMNS = 140,
};

struct flame {
    struct nmt_call_tree tree;
    struct nmt_ranking ranking;
    uint32_t *last_calls; /* by rank */
    uint32_t *numbers;    /* by call: its number on the page, or that of its nearest kept caller */
    size_t kept;
};

/* For each call, the largest share of any metric that lies under it. */
static float *measure_shares(struct nmt_page *page, const struct flame *flame)
{
    size_t count = flame->tree.calls.count;
    float *shares = nmt_page_zeroed(page, count, sizeof *shares);
    float *sums = nmt_page_zeroed(page, count, sizeof *sums);
    for (int metric = 0; metric < NMT_METRICS && !page->out_of_memory; metric++) {
        memset(sums, 0, count * sizeof *sums);
        for (size_t i = 0; i < flame->ranking.count; i++)
            sums[flame->last_calls[i]] +=
                __builtin_fabsf((float)flame->ranking.at[i].row->values[metric]);
        for (size_t call = count - 1; call > 0; call--)
            sums[flame->tree.calls.at[call].parent] += sums[call];
        for (size_t call = 0; call < count && sums[NMT_ROOT_CALL] > 0; call++)
            shares[call] = NMT_MAX(shares[call], sums[call] / sums[NMT_ROOT_CALL]);
    }
    return shares;
}

static float least_share_kept(const float *shares, size_t count)
{
    float least = 0;
    for (size_t kept = count; kept > MAX_CALLS;) {
        least = least > 0 ? least * 1.5F : 1e-7F;
        kept = 0;
        for (size_t call = 0; call < count; call++)
            kept += shares[call] >= least;
    }
    return least;
}

/* Parents come first. A caller's share is never below its callee's. */
static void add_calls(struct nmt_page *page, struct flame *flame, json_t *object)
{
    const float *shares = measure_shares(page, flame);
    flame->numbers = nmt_page_zeroed(page, flame->tree.calls.count, sizeof *flame->numbers);
    if (page->out_of_memory)
        return;
    float least = least_share_kept(shares, flame->tree.calls.count);
    struct nmt_name_list used = {0};
    json_t *parents = json_array(), *functions = json_array(), *names = json_array();
    for (size_t i = 0; i < flame->tree.calls.count; i++) {
        struct nmt_call call = flame->tree.calls.at[i];
        flame->numbers[i] = flame->numbers[call.parent];
        if (shares[i] < least && i != NMT_ROOT_CALL)
            continue;
        nmt_json_append(page, parents, json_integer(flame->numbers[i]));
        nmt_json_append(
            page, functions,
            json_integer(nmt_name_number(page, &used, flame->tree.names.all.at[call.name])));
        flame->numbers[i] = (uint32_t)flame->kept++;
    }
    NMT_EACH (name, used.all)
        nmt_json_append(page, names, json_string(nmt_name_printable(page, *name)));
    nmt_name_list_free(&used);
    nmt_json_set(page, object, "parents", parents);
    nmt_json_set(page, object, "functions", functions);
    nmt_json_set(page, object, "names", names);
    nmt_json_set(page, object, "merged",
                 json_integer((json_int_t)(flame->tree.calls.count - flame->kept)));
}

/* Pairs of a call and what ends in it, for the rows whose metric has this sign. */
static json_t *own_values(struct nmt_page *page, const struct flame *flame, enum nmt_metric metric,
                          int sign)
{
    json_t *pairs = json_array();
    int64_t *sums = nmt_page_zeroed(page, flame->kept, sizeof *sums);
    if (page->out_of_memory)
        return pairs;
    for (size_t i = 0; i < flame->ranking.count; i++)
        sums[flame->numbers[flame->last_calls[i]]] +=
            NMT_MAX(flame->ranking.at[i].row->values[metric] * sign, 0);
    for (size_t call = 0; call < flame->kept; call++) {
        if (sums[call] != 0) {
            nmt_json_append(page, pairs, json_integer((json_int_t)call));
            nmt_json_append(page, pairs, json_integer(sums[call]));
        }
    }
    return pairs;
}

static json_t *flame_value(struct nmt_page *page)
{
    struct flame flame = {.tree = nmt_call_tree_new(page), .ranking = nmt_view_ranking(page)};
    flame.last_calls = nmt_page_zeroed(page, flame.ranking.count, sizeof *flame.last_calls);
    if (flame.last_calls == NULL)
        flame.ranking.count = 0;
    for (size_t i = 0; i < flame.ranking.count; i++)
        flame.last_calls[i] =
            nmt_call_tree_add(&flame.tree, nmt_plain_view(page), flame.ranking.at[i].row);
    json_t *object = json_object();
    add_calls(page, &flame, object);
    for (int metric = 0; metric < NMT_METRICS; metric++)
        nmt_json_set(page, object, nmt_metric_keys[metric],
                     json_pack("{so so}", "up", own_values(page, &flame, metric, 1), "down",
                               own_values(page, &flame, metric, -1)));
    nmt_call_tree_free(&flame.tree);
    return object;
}

/* The rows that lead in any metric, either way, since the page can sort by each. */
static json_t *table_value(struct nmt_page *page, const bool *kept, enum nmt_grouping by)
{
    struct nmt_rows rows = nmt_rows_of_sites(page, kept, by);
    bool *added = nmt_page_zeroed(page, rows.count, sizeof *added);
    json_t *array = json_array();
    for (int metric = 0; added != NULL && metric < NMT_METRICS; metric++) {
        struct nmt_ranking ranking = nmt_rank(page, rows, metric, NMT_BY_METRIC);
        for (size_t i = 0; i < ranking.count; i++) {
            bool shrank_most = ranking.at[i].value < 0 && ranking.count - i <= TABLE_ROWS;
            if ((i >= TABLE_ROWS && !shrank_most) || added[ranking.at[i].row - rows.at])
                continue;
            added[ranking.at[i].row - rows.at] = true;
            struct nmt_row row = *ranking.at[i].row;
            if (by == NMT_BY_OUTLINE)
                row.name = nmt_text_outline(page, page->snapshot->sites.at[row.source].stack,
                                            OUTLINE_COLUMNS);
            nmt_json_append(page, array, nmt_json_row(page, &row));
        }
    }
    return array;
}

static json_t *growth_value(struct nmt_page *page, const bool *kept)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    json_t *array = json_array();
    NMT_EACH (growth, snapshot->growth) {
        if (kept == NULL || !kept[growth->site])
            continue;
        const char *name =
            nmt_text_outline(page, snapshot->sites.at[growth->site].stack, OUTLINE_COLUMNS);
        nmt_json_append(
            page, array,
            json_pack("{ss sI sI so}", "name", name, "grown_bytes", (json_int_t)growth->grown_bytes,
                      "bytes_per_second", (json_int_t)growth->bytes_per_second, "bytes",
                      nmt_json_integers(page, growth->bytes, snapshot->timeline.count)));
    }
    return array;
}

static json_t *page_data(struct nmt_page *page)
{
    const bool *kept = nmt_sites_kept(page);
    const char *filter = page->options->filter != NULL ? page->options->filter : "";
    json_t *data = nmt_json_summary(page);
    nmt_json_set(page, data, "story", json_string(nmt_process_story(page)));
    nmt_json_set(page, data, "filter", nmt_json_name(page, filter));
    nmt_json_set(page, data, "metric", json_string(nmt_metric_keys[nmt_text_lead_metric(page)]));
    nmt_json_set(page, data, "flame", flame_value(page));
    nmt_json_set(page, data, "stacks", table_value(page, kept, NMT_BY_OUTLINE));
    nmt_json_set(page, data, "functions", table_value(page, kept, NMT_BY_FUNCTION));
    nmt_json_set(page, data, "libraries", table_value(page, kept, NMT_BY_LIBRARY));
    nmt_json_set(page, data, "growth", growth_value(page, kept));
    return data;
}

/* With no '<' in it, no name can end the script element that holds the data. */
static int write_data(const char *json, size_t bytes, void *out)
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
    json_t *data = page_data(page);
    fprintf(page->out, "%s<style>\n%s</style>\n<script type=\"application/json\" id=\"data\">",
            nmt_web_body, nmt_web_style);
    page->out_of_memory |= json_dump_callback(data, write_data, page->out, JSON_COMPACT) != 0;
    fprintf(page->out, "</script>\n<script>\n\"use strict\";\n%s%s%s%s</script>\n", nmt_web_units,
            nmt_web_flame, nmt_web_timeline, nmt_web_main);
    json_decref(data);
}
