#include "report/format/rows.h"

#include "report/format/names.h"
#include "report/format/size_rows.h"
#include "report/format/wrappers.h"

#include <stdlib.h>
#include <string.h>

bool nmt_filter_keeps(const struct nmt_page *page, const char *name)
{
    return page->options->filter == NULL || strcasestr(name, page->options->filter) != NULL;
}

/* Which stacks have a frame that passes the filter. */
static const bool *stacks_kept(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    bool *stacks = nmt_page_zeroed(page, snapshot->nodes.count, sizeof *stacks);
    for (uint32_t i = 1; stacks != NULL && i < snapshot->nodes.count; i++)
        stacks[i] = stacks[snapshot->nodes.at[i].parent] || nmt_node_matches_filter(page, i);
    return stacks;
}

const bool *nmt_sites_kept(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    bool *kept = nmt_page_zeroed(page, snapshot->sites.count, sizeof *kept);
    if (kept == NULL)
        return NULL;
    if (page->options->filter == NULL)
        return memset(kept, true, snapshot->sites.count);
    const bool *stacks = stacks_kept(page);
    for (size_t i = 0; stacks != NULL && i < snapshot->sites.count; i++) {
        const struct nmt_site *site = &snapshot->sites.at[i];
        kept[i] = stacks[site->stack] ||
                  nmt_filter_keeps(page, snapshot->categories.at[site->category].path);
    }
    return kept;
}

const char *nmt_site_row_name(struct nmt_page *page, const struct nmt_site *site,
                              enum nmt_grouping by)
{
    if (by == NMT_BY_SITE || by == NMT_BY_GIST || by == NMT_BY_OUTLINE)
        return "";
    if (site->stack == NMT_EMPTY_STACK)
        return nmt_site_mark(site);
    const struct nmt_frame *owner =
        nmt_node_frame(page->snapshot, nmt_stack_owner(page, site->stack).node);
    if (by == NMT_BY_FUNCTION)
        return owner->function;
    return *owner->module != '\0' ? basename(owner->module) : "[unknown]";
}

/* Each hashes only what is shown, so that no two rows look alike. */
static uint64_t outline_key(struct nmt_page *page, const struct nmt_site *site)
{
    struct nmt_gist gist = nmt_stack_outline(page, site->stack);
    uint64_t key = 0;
    for (size_t i = 0; i < gist.count; i++)
        key =
            nmt_hash_word(key, (uintptr_t)page->snapshot->frames.at[gist.frames[i].frame].function);
    return key;
}

static uint64_t gist_key(struct nmt_page *page, const struct nmt_site *site)
{
    struct nmt_gist gist = nmt_stack_gist(page, site->stack);
    uint64_t key = nmt_hash_word(site->category, gist.reaches_end ? (uint64_t)site->end << 32 : 0);
    if (gist.wrapper != NMT_EMPTY_STACK)
        key = nmt_hash_word(key, (uintptr_t)nmt_node_frame(page->snapshot, gist.wrapper)->function);
    for (size_t i = 0; i < gist.count; i++) {
        const struct nmt_frame *frame = &page->snapshot->frames.at[gist.frames[i].frame];
        key = nmt_hash_word(key, (uintptr_t)frame->function);
        key = nmt_hash_word(key, (uint64_t)frame->line << 1 | gist.frames[i].after_gap);
    }
    return key;
}

uint64_t nmt_site_key(struct nmt_page *page, const struct nmt_site *site, enum nmt_grouping by)
{
    if (by == NMT_BY_GIST)
        return gist_key(page, site);
    if (by == NMT_BY_OUTLINE)
        return outline_key(page, site);
    return nmt_hash_text(nmt_site_row_name(page, site, by));
}

struct grouper {
    struct nmt_rows rows;
    uint64_t *keys; /* by row */
    struct nmt_row_index index;
};

static struct nmt_row *row_for_site(struct nmt_page *page, struct grouper *grouper, uint32_t source,
                                    enum nmt_grouping by)
{
    const struct nmt_site *site = &page->snapshot->sites.at[source];
    struct nmt_rows *rows = &grouper->rows;
    if (by != NMT_BY_SITE) {
        uint64_t key = nmt_site_key(page, site, by);
        NMT_EACH_MATCH (row, &grouper->index, key) {
            if (grouper->keys[row] == key)
                return &rows->at[row];
        }
        grouper->keys[rows->count] = key;
        page->out_of_memory |= !nmt_row_index_add(&grouper->index, key, rows->count);
    }
    const char *name = nmt_site_row_name(page, site, by);
    rows->at[rows->count] = (struct nmt_row){.name = name, .source = source};
    return &rows->at[rows->count++];
}

static void add_site(const struct nmt_snapshot *snapshot, struct nmt_row *row, uint32_t site)
{
    nmt_add_variances(row->variances, snapshot->sites.at[site].variances);
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        int64_t value = snapshot->sites.at[site].values[metric];
        row->values[metric] += value;
        if (site >= snapshot->sites_before.count)
            continue;
        int64_t before = snapshot->sites_before.at[site].values[metric];
        row->held_before |= (before != 0) << metric;
        row->held_after |= (before + value != 0) << metric;
    }
}

struct nmt_rows nmt_rows_of_sites(struct nmt_page *page, const bool *kept, enum nmt_grouping by)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct grouper grouper = {
        .rows.at = nmt_page_zeroed(page, snapshot->sites.count, sizeof *grouper.rows.at),
        .keys = nmt_page_zeroed(page, snapshot->sites.count, sizeof *grouper.keys),
    };
    uint32_t *row_of_site = nmt_page_zeroed(page, snapshot->sites.count, sizeof *row_of_site);
    if (kept == NULL || grouper.rows.at == NULL || grouper.keys == NULL || row_of_site == NULL)
        return (struct nmt_rows){0};
    for (uint32_t site = 0; site < snapshot->sites.count; site++) {
        bool categorised = snapshot->sites.at[site].category != NMT_ALL;
        row_of_site[site] = NMT_NO_ROW;
        if (!kept[site] || (categorised && by == NMT_BY_LIBRARY_UNCATEGORISED))
            continue;
        struct nmt_row *row = row_for_site(page, &grouper, site, by);
        add_site(snapshot, row, site);
        row_of_site[site] = (uint32_t)(row - grouper.rows.at);
    }
    grouper.rows.row_of_site = row_of_site;
    free(grouper.index.slots);
    return grouper.rows;
}

static struct nmt_rows filtered_by_name(const struct nmt_page *page, struct nmt_rows rows)
{
    struct nmt_rows kept = {.at = rows.at};
    NMT_EACH (row, rows) {
        if (nmt_filter_keeps(page, row->name))
            kept.at[kept.count++] = *row;
    }
    return kept;
}

static struct nmt_rows category_rows(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_rows rows = {.at =
                                nmt_page_zeroed(page, snapshot->categories.count, sizeof *rows.at)};
    for (uint32_t i = 0; rows.at != NULL && i < snapshot->categories.count; i++) {
        const struct nmt_category_row *category = &snapshot->categories.at[i];
        struct nmt_row *row = &rows.at[rows.count++];
        *row =
            (struct nmt_row){.name = i != 0 ? category->path : NMT_NO_CATEGORY_NAME, .source = i};
        memcpy(row->values, category->values, sizeof row->values);
        for (int metric = 0; i != 0 && metric < NMT_METRICS; metric++)
            rows.at[category->parent].values[metric] -= category->values[metric];
    }
    /* A parent and its children are read moments apart, while their threads run on. */
    for (size_t i = 0; !snapshot->is_diff && i < rows.count; i++) {
        for (int64_t *value = rows.at[i].values; value < rows.at[i].values + NMT_METRICS; value++)
            *value = *value > 0 ? *value : 0;
    }
    return filtered_by_name(page, rows);
}

static struct nmt_rows thread_rows(struct nmt_page *page)
{
    const struct nmt_snapshot *snapshot = page->snapshot;
    struct nmt_rows rows = {.at = nmt_page_zeroed(page, snapshot->threads.count, sizeof *rows.at)};
    for (uint32_t i = 0; rows.at != NULL && i < snapshot->threads.count; i++) {
        const struct nmt_thread_row *thread = &snapshot->threads.at[i];
        const char *name = *thread->name != '\0' ? thread->name : "(unnamed)";
        rows.at[rows.count++] = (struct nmt_row){
            .name = thread->tid != 0
                        ? nmt_page_text(page, "%s (%u)", name, thread->tid)
                        : nmt_page_text(page, "%s (%u ended)", name, thread->exited_count),
            .source = i,
            .values = {[NMT_METRIC_TOTAL_BYTES] = thread->allocated_bytes,
                       [NMT_METRIC_TOTAL_BLOCKS] = thread->allocated_blocks},
        };
    }
    return filtered_by_name(page, rows);
}

bool nmt_rows_have_metric(const struct nmt_page *page, enum nmt_metric metric)
{
    if (page->options->view == NMT_VIEW_SIZE)
        return metric == NMT_METRIC_LIVE_BYTES || metric == NMT_METRIC_LIVE_BLOCKS;
    if (page->options->view == NMT_VIEW_THREAD)
        return !nmt_metric_is_lost(metric) && metric != NMT_METRIC_TEMPORARY;
    return nmt_snapshot_has_metric(page->snapshot, metric);
}

enum nmt_view nmt_plain_view(const struct nmt_page *page)
{
    if (page->options->view != NMT_VIEW_OVERVIEW)
        return page->options->view;
    return page->snapshot->has_detail ? NMT_VIEW_STACK : NMT_VIEW_CATEGORY;
}

struct nmt_rows nmt_rows_of_view(struct nmt_page *page, enum nmt_view view)
{
    switch (view) {
    case NMT_VIEW_STACK:
        return nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_SITE);
    case NMT_VIEW_FUNCTION:
        return nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_FUNCTION);
    case NMT_VIEW_LIBRARY:
        return nmt_rows_of_sites(page, nmt_sites_kept(page), NMT_BY_LIBRARY);
    case NMT_VIEW_THREAD:
        return thread_rows(page);
    case NMT_VIEW_SIZE:
        return nmt_rows_of_sizes(page);
    default:
        return category_rows(page);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const struct nmt_rank *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? 1 : -1;
    if (a->tie != b->tie)
        return a->tie < b->tie ? 1 : -1;
    return (a->source > b->source) - (a->source < b->source);
}

struct nmt_ranking nmt_ranking_new(struct nmt_page *page, size_t count)
{
    struct nmt_rank *ranks = nmt_page_zeroed(page, count, sizeof *ranks);
    return (struct nmt_ranking){ranks, ranks != NULL ? count : 0, 0};
}

void nmt_ranking_sort(struct nmt_ranking ranking)
{
    if (ranking.count > 1)
        qsort(ranking.at, ranking.count, sizeof *ranking.at, compare_ranks);
}

int64_t nmt_weight(const struct nmt_page *page, const int64_t *values, enum nmt_metric metric)
{
    bool alone = page->options->metric_chosen || nmt_metric_is_count(metric) ||
                 nmt_metric_is_lost(metric) || nmt_metric_is_mapped(metric);
    return values[metric] + (alone ? 0 : values[NMT_METRIC_COMMITTED]);
}

struct nmt_ranking nmt_rank(struct nmt_page *page, struct nmt_rows rows, enum nmt_metric metric,
                            enum nmt_order order)
{
    static const int64_t nothing[NMT_METRICS];
    struct nmt_ranking ranking = {.at = nmt_page_zeroed(page, rows.count, sizeof *ranking.at)};
    if (ranking.at == NULL)
        return ranking;
    NMT_EACH (row, rows) {
        int64_t value =
            order == NMT_BY_WEIGHT ? nmt_weight(page, row->values, metric) : row->values[metric];
        if (value == 0 &&
            (order == NMT_BY_METRIC || memcmp(row->values, nothing, sizeof nothing) == 0))
            continue;
        int64_t tie = row->values[NMT_METRIC_TOTAL_BYTES];
        ranking.at[ranking.count++] = (struct nmt_rank){value, tie, .row = row};
        ranking.total += row->values[metric];
    }
    nmt_ranking_sort(ranking);
    return ranking;
}

struct nmt_ranking nmt_view_ranking(struct nmt_page *page)
{
    struct nmt_rows rows = nmt_rows_of_view(page, nmt_plain_view(page));
    struct nmt_ranking ranking = nmt_rank(page, rows, page->options->metric, NMT_BY_WEIGHT);
    ranking.count = nmt_page_limit(page, ranking.count, SIZE_MAX);
    return ranking;
}

struct nmt_row nmt_ranking_rest(struct nmt_ranking ranking, size_t first)
{
    struct nmt_row rest = {.name = ""};
    for (size_t i = first; i < ranking.count; i++) {
        for (int metric = 0; metric < NMT_METRICS; metric++)
            rest.values[metric] += ranking.at[i].row->values[metric];
        nmt_add_variances(rest.variances, ranking.at[i].row->variances);
    }
    return rest;
}

const char *nmt_row_fate(const struct nmt_row *row, enum nmt_metric metric)
{
    static const char *const fates[2][2] = {{"", "new"}, {"gone", ""}};
    return fates[row->held_before >> metric & 1][row->held_after >> metric & 1];
}
