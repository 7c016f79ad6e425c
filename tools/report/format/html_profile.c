/* The page's profile: the tree of calls, and the figures of each site at its leaves. Nothing is
 * merged or left out, so any sum that the page takes is exact. What wrappers.c decides goes with
 * it, as distances up the tree. web/profile.js describes the columns. */
#include "report/format/calls.h"
#include "report/format/columns.h"
#include "report/format/html.h"
#include "report/format/size_rows.h"
#include "report/format/text.h"
#include "report/format/wrappers.h"

#include <string.h>

struct profile {
    struct nmt_page *page;
    struct nmt_columns *columns;
    struct nmt_name_list texts;
    struct nmt_rows rows; /* the sites or, in a summary, the categories */
    struct nmt_call_tree tree;
    uint32_t *last_calls;  /* by row */
    uint32_t *holder_rows; /* by holder: see add_holder_rows() */
};

/* Text 0 is "". */
static uint32_t text(struct profile *profile, const char *name)
{
    return nmt_name_number(profile->page, &profile->texts, name);
}

static const char *column_of(struct profile *profile, const char *prefix, enum nmt_metric metric)
{
    return nmt_page_text(profile->page, "%s.%s", prefix, nmt_metric_names[metric]);
}

/* How many calls lie from a node up to one of its callers; 0 for NMT_EMPTY_STACK. */
static uint32_t distance(const struct nmt_snapshot *snapshot, uint32_t node, uint32_t caller)
{
    uint32_t steps = 0;
    for (; caller != NMT_EMPTY_STACK && node != caller; node = snapshot->nodes.at[node].parent)
        steps++;
    return steps;
}

static uint32_t gist_step(struct nmt_page *page, uint32_t node, bool is_owner)
{
    return node == NMT_EMPTY_STACK
               ? 0
               : distance(page->snapshot, node, nmt_next_in_gist(page, node, is_owner));
}

static void write_frames(struct profile *profile)
{
    static const struct nmt_frame label = {.file = "", .module = ""};
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    const struct nmt_call_tree *tree = &profile->tree;
    const size_t count = tree->names.all.count;
    const struct nmt_frame **frames =
        nmt_page_zeroed(profile->page, count, sizeof(const struct nmt_frame *));
    if (frames == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        frames[i] = &label;
    for (size_t i = 0; i < snapshot->frames.count; i++) {
        if (tree->name_of_frame[i] != 0)
            frames[tree->name_of_frame[i] - 1] = &snapshot->frames.at[i];
    }
    struct nmt_columns *columns = profile->columns;
    NMT_COLUMN(columns, "frames.name", i, count, text(profile, tree->names.all.at[i]));
    NMT_COLUMN(columns, "frames.plain-name", i, count,
               text(profile, nmt_name_plain(profile->page, tree->names.all.at[i])));
    NMT_COLUMN(columns, "frames.file", i, count, text(profile, frames[i]->file));
    NMT_COLUMN(columns, "frames.line", i, count, frames[i]->line);
    NMT_COLUMN(columns, "frames.module", i, count, text(profile, frames[i]->module));
    NMT_COLUMN(columns, "frames.named", i, count, frames[i]->named);
    NMT_COLUMN(columns, "frames.inlined", i, count, frames[i]->inlined);
    NMT_COLUMN(columns, "frames.label", i, count, frames[i] == &label);
}

static void write_calls(struct profile *profile)
{
    const struct nmt_call *calls = profile->tree.calls.at;
    const size_t count = profile->tree.calls.count;
    const uint32_t *nodes = nmt_call_tree_nodes(&profile->tree);
    if (nodes == NULL)
        return;
    NMT_COLUMN(profile->columns, "calls.back", i, count, i - calls[i].parent);
    NMT_COLUMN(profile->columns, "calls.frame", i, count, calls[i].name);
    NMT_COLUMN(profile->columns, "calls.next", i, count, gist_step(profile->page, nodes[i], false));
}

static void write_owners(struct profile *profile)
{
    struct nmt_page *page = profile->page;
    const struct nmt_site *sites = page->snapshot->sites.at;
    const struct nmt_row *rows = profile->rows.at;
    const size_t count = profile->rows.count;
    struct nmt_owner *owners = nmt_page_zeroed(page, count, sizeof *owners);
    if (owners == NULL)
        return;
    for (size_t i = 0; i < count; i++)
        owners[i] = nmt_stack_owner(page, sites[rows[i].source].stack);
    NMT_COLUMN(profile->columns, "sites.owner", i, count,
               distance(page->snapshot, sites[rows[i].source].stack, owners[i].node));
    NMT_COLUMN(profile->columns, "sites.via", i, count, owners[i].wrapper != NMT_EMPTY_STACK);
    NMT_COLUMN(profile->columns, "sites.next", i, count, gist_step(page, owners[i].node, true));
    NMT_COLUMN(profile->columns, "sites.end", i, count, sites[rows[i].source].end);
}

static int32_t bits_of(float number)
{
    int32_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

static void write_sites(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    struct nmt_columns *columns = profile->columns;
    const struct nmt_row *rows = profile->rows.at;
    const size_t count = profile->rows.count;
    const uint32_t *calls = profile->last_calls;
    nmt_columns_begin(columns, "sites.call", count);
    for (size_t i = 0; i < count; i++)
        nmt_columns_put(columns, (int64_t)calls[i] - (i > 0 ? calls[i - 1] : 0));
    NMT_COLUMN(columns, "sites.category", i, count,
               snapshot->has_detail ? snapshot->sites.at[rows[i].source].category : rows[i].source);
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        NMT_COLUMN(columns, column_of(profile, "sites", metric), i, count, rows[i].values[metric]);
        if (snapshot->sites_before.count > 0)
            NMT_COLUMN(columns, column_of(profile, "sites.before", metric), i, count,
                       snapshot->sites_before.at[rows[i].source].values[metric]);
        if (metric < NMT_HEAP_METRICS && snapshot->process.sample_bytes != 0)
            NMT_COLUMN(columns, column_of(profile, "sites.variance", metric), i, count,
                       bits_of(rows[i].variances[metric]));
    }
    if (snapshot->has_detail)
        write_owners(profile);
}

static void write_categories(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    struct nmt_columns *columns = profile->columns;
    const struct nmt_category_row *at = snapshot->categories.at;
    const size_t count = snapshot->categories.count;
    NMT_COLUMN(columns, "categories.path", i, count,
               text(profile, i != NMT_ALL ? at[i].path : NMT_NO_CATEGORY_NAME));
    NMT_COLUMN(columns, "categories.parent", i, count, at[i].parent);
    NMT_COLUMN(columns, "categories.peak", i, count, at[i].peak_bytes);
    NMT_COLUMN(columns, "categories.peak-committed", i, count, at[i].peak_committed_bytes);
    NMT_COLUMN(columns, "categories.arena", i, count, at[i].arena_bytes);
    NMT_COLUMN(columns, "categories.arena-peak", i, count, at[i].arena_peak_bytes);
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        NMT_COLUMN(columns, column_of(profile, "categories", metric), i, count,
                   at[i].values[metric]);
        NMT_COLUMN(columns, column_of(profile, "categories.before", metric), i,
                   snapshot->categories_before.count,
                   snapshot->categories_before.at[i].values[metric]);
    }
}

/* A site's number on the page, plus one; or 0 if the filter dropped it. */
static uint32_t row_of(const struct profile *profile, uint32_t site)
{
    return profile->rows.row_of_site[site] + 1;
}

static void write_series(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    struct nmt_columns *columns = profile->columns;
    const size_t points = snapshot->timeline.count;
    const struct nmt_growth *growth = snapshot->growth.at;
    size_t count = snapshot->growth.count;
    NMT_COLUMN(columns, "growth.site", i, count, row_of(profile, growth[i].site));
    NMT_COLUMN(columns, "growth.grown", i, count, growth[i].grown_bytes);
    NMT_COLUMN(columns, "growth.rate", i, count, growth[i].bytes_per_second);
    NMT_COLUMN(columns, "growth.bytes", i, count * points, growth[i / points].bytes[i % points]);
    const struct nmt_history *histories = snapshot->histories.at;
    count = snapshot->histories.count;
    NMT_COLUMN(columns, "histories.site", i, count, row_of(profile, histories[i].site));
    NMT_COLUMN(columns, "histories.bytes", i, count * points,
               histories[i / points].bytes[i % points]);
}

static void write_sizes(struct profile *profile)
{
    struct nmt_columns *columns = profile->columns;
    const struct nmt_row_sizes sizes = nmt_sizes_of_rows(profile->page, profile->rows);
    NMT_COLUMN(columns, "ranges.name", i, NMT_SIZE_RANGES,
               text(profile, nmt_size_range_name(profile->page, i)));
    NMT_COLUMN(columns, "sizes.site", i, sizes.count, sizes.at[i].site + 1);
    NMT_COLUMN(columns, "sizes.range", i, sizes.count, sizes.at[i].range);
    NMT_COLUMN(columns, "sizes.live-bytes", i, sizes.count, sizes.at[i].live_bytes);
    NMT_COLUMN(columns, "sizes.live-blocks", i, sizes.count, sizes.at[i].live_blocks);
}

/* Finds each holder's row, plus one. A chain that the filter keeps may lead through sites that it
 * drops. Those get rows too, with no figures. */
static void add_holder_rows(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    uint32_t *rows = nmt_page_zeroed(profile->page, snapshot->holders.count, sizeof *rows);
    uint32_t *added = nmt_page_zeroed(profile->page, snapshot->sites.count, sizeof *added);
    bool *is_on_chain = nmt_page_zeroed(profile->page, snapshot->holders.count, sizeof(bool));
    for (size_t i = snapshot->holders.count; !profile->page->out_of_memory && i-- > 0;) {
        const struct nmt_holder_row *holder = &snapshot->holders.at[i];
        if (is_on_chain[i] && row_of(profile, holder->site) == 0 && added[holder->site] == 0) {
            profile->rows.at[profile->rows.count++] =
                (struct nmt_row){.name = "", .source = holder->site};
            added[holder->site] = (uint32_t)profile->rows.count;
        }
        rows[i] = row_of(profile, holder->site) + added[holder->site];
        if (rows[i] != 0 && holder->root[0] == '\0')
            is_on_chain[holder->parent] = true;
    }
    profile->holder_rows = rows;
}

static void write_verdict(struct profile *profile)
{
    const struct nmt_snapshot *snapshot = profile->page->snapshot;
    struct nmt_columns *columns = profile->columns;
    const struct nmt_leak *leaks = snapshot->leaks.at;
    size_t count = snapshot->leaks.count;
    nmt_columns_begin(columns, "leaks.site", count); /* its length says that there are leaks */
    for (size_t i = 0; i < count; i++)
        nmt_columns_put(columns, row_of(profile, leaks[i].site));
    NMT_COLUMN(columns, "leaks.bytes", i, count, leaks[i].direct_bytes + leaks[i].indirect_bytes);
    NMT_COLUMN(columns, "leaks.blocks", i, count,
               leaks[i].direct_blocks + leaks[i].indirect_blocks);
    NMT_COLUMN(columns, "leaks.indirect-bytes", i, count, leaks[i].indirect_bytes);
    NMT_COLUMN(columns, "leaks.cycles", i, count, leaks[i].cycles);

    const struct nmt_holder_row *holders = snapshot->holders.at;
    const uint32_t *groups = nmt_holder_groups(profile->page);
    count = groups != NULL ? snapshot->holders.count : 0;
    NMT_COLUMN(columns, "holders.site", i, count, profile->holder_rows[i]);
    NMT_COLUMN(columns, "holders.group", i, count, groups[i]);
    NMT_COLUMN(columns, "holders.parent", i, count, holders[i].parent);
    NMT_COLUMN(columns, "holders.root", i, count,
               profile->holder_rows[i] != 0 ? text(profile, holders[i].root) : 0);
    NMT_COLUMN(columns, "holders.bytes", i, count,
               row_of(profile, holders[i].site) != 0 ? holders[i].bytes : 0);
    NMT_COLUMN(columns, "holders.blocks", i, count,
               row_of(profile, holders[i].site) != 0 ? holders[i].blocks : 0);
}

static void write_parts_of_sites(struct profile *profile)
{
    const struct nmt_page *page = profile->page;
    write_series(profile);
    if (page->snapshot->has_sizes || page->options->view == NMT_VIEW_SIZE)
        write_sizes(profile);
    if (page->snapshot->has_lost)
        write_verdict(profile);
}

static void write_texts(struct profile *profile)
{
    nmt_columns_begin(profile->columns, "texts", profile->texts.all.count);
    NMT_EACH (name, profile->texts.all)
        nmt_columns_text(profile->columns, nmt_name_printable(profile->page, *name));
}

void nmt_html_write_profile(struct nmt_page *page)
{
    const enum nmt_view view = page->snapshot->has_detail ? NMT_VIEW_STACK : NMT_VIEW_CATEGORY;
    struct profile profile = {
        .page = page, .rows = nmt_rows_of_view(page, view), .tree = nmt_call_tree_new(page)};
    profile.tree.by_frame = true;
    if (view == NMT_VIEW_STACK)
        add_holder_rows(&profile);
    profile.last_calls = nmt_page_zeroed(page, profile.rows.count, sizeof *profile.last_calls);
    for (size_t i = 0; profile.last_calls != NULL && i < profile.rows.count; i++)
        profile.last_calls[i] = nmt_call_tree_add(&profile.tree, view, &profile.rows.at[i]);
    text(&profile, "");
    if (!page->out_of_memory && (profile.columns = nmt_columns_open(page)) != NULL) {
        write_frames(&profile);
        write_calls(&profile);
        write_sites(&profile);
        write_categories(&profile);
        if (view == NMT_VIEW_STACK)
            write_parts_of_sites(&profile);
        write_texts(&profile);
        nmt_columns_close(profile.columns);
    }
    nmt_name_list_free(&profile.texts);
    nmt_call_tree_free(&profile.tree);
}
