#include "report/tree/heap.h"

#include "base/compiler.h"
#include "report/sizes.h"

#include <string.h>

struct amount {
    int64_t bytes, blocks;
};

/* A category's own part, less the sites that have been dealt with. */
struct rest {
    struct amount live;
    int64_t inherited[NMT_INHERITED_METRICS];
    struct amount kept; /* inherited, and counted here after all */
};

struct counting {
    struct nmt_counted_heap *counted;
    struct nmt_snapshot *member;
    struct nmt_addend *addend;
    bool counts_inherited;
    struct rest *rests;                          /* parallel to the member's categories */
    int64_t (*inherited)[NMT_INHERITED_METRICS]; /* likewise to its sites; or NULL */
    struct nmt_site_share *shares;               /* likewise; NULL unless sizes are wanted */
};

void nmt_counted_heap_free(struct nmt_counted_heap *counted)
{
    free(counted->sites.at);
    free(counted->categories.at);
}

int64_t nmt_own_peak_bytes(const struct nmt_category_row *category)
{
    const int64_t *values = category->values, *inherited = category->inherited;
    const int64_t ever = values[NMT_METRIC_TOTAL_BYTES] - inherited[NMT_METRIC_TOTAL_BYTES];
    if (inherited[NMT_METRIC_TOTAL_BYTES] == 0)
        return category->peak_bytes;
    return NMT_MAX(NMT_MIN(category->peak_bytes - inherited[NMT_METRIC_LIVE_BYTES], ever), 0);
}

static struct amount live_in(const int64_t *values)
{
    return (struct amount){values[NMT_METRIC_LIVE_BYTES], values[NMT_METRIC_LIVE_BLOCKS]};
}

static void add_amount(struct amount *sum, struct amount part, int sign)
{
    sum->bytes += sign * part.bytes;
    sum->blocks += sign * part.blocks;
}

/* Notes what the member holds in one row of the tree. Returns the inherited part that counts. */
static struct amount hold(struct counting *counting, nmt_holdings *holdings, uint32_t row,
                          struct amount live, struct amount inherited)
{
    struct amount kept = {0};
    while (holdings->count <= row) {
        if (!nmt_array_push(holdings, (struct nmt_held){0})) {
            counting->addend->to->out_of_memory = true;
            return kept;
        }
    }
    struct nmt_held *held = &holdings->at[row];
    if (held->family != counting->counted->family)
        *held = (struct nmt_held){.family = counting->counted->family};
    if (counting->counts_inherited)
        kept = (struct amount){NMT_MAX(inherited.bytes - held->bytes, 0),
                               NMT_MAX(inherited.blocks - held->blocks, 0)};
    held->bytes += kept.bytes + NMT_MAX(live.bytes - inherited.bytes, 0);
    held->blocks += kept.blocks + NMT_MAX(live.blocks - inherited.blocks, 0);
    return kept;
}

/* Gives the figures with kept in place of what was inherited. */
static inline void count_once(int64_t result[NMT_METRICS], const int64_t values[NMT_METRICS],
                              const int64_t inherited[NMT_INHERITED_METRICS], struct amount kept)
{
#pragma GCC unroll 16
    for (int metric = 0; metric < NMT_METRICS; metric++) {
        int64_t value = values[metric];
        if (metric < NMT_INHERITED_METRICS)
            value = NMT_MAX(value - NMT_MAX(inherited[metric], 0), 0) +
                    (nmt_metric_is_count(metric) ? kept.blocks : kept.bytes);
        result[metric] = value;
    }
}

static void reduce_rest(struct rest *rest, const int64_t *values, const int64_t *inherited)
{
    add_amount(&rest->live, live_in(values), -1);
    for (int metric = 0; metric < NMT_INHERITED_METRICS; metric++)
        rest->inherited[metric] -= inherited[metric];
}

static bool start(struct counting *counting)
{
    const struct nmt_snapshot *member = counting->member;
    counting->rests = calloc(member->categories.count, sizeof *counting->rests);
    if (counting->rests == NULL ||
        (member->inherited_parts.count > 0 &&
         (counting->inherited = calloc(member->sites.count, sizeof *counting->inherited)) == NULL))
        return false;
    if (counting->counted->counts_sizes &&
        (counting->shares = calloc(member->sites.count + 1, sizeof *counting->shares)) == NULL)
        return false;
    for (size_t row = 0; row < member->categories.count; row++) {
        const struct nmt_category_row *category = &member->categories.at[row];
        counting->rests[row].live = live_in(category->values);
        memcpy(counting->rests[row].inherited, category->inherited, sizeof category->inherited);
        if (row != NMT_ALL)
            reduce_rest(&counting->rests[category->parent], category->values, category->inherited);
    }
    NMT_EACH (part, member->inherited_parts) {
        for (int metric = 0; metric < NMT_INHERITED_METRICS; metric++)
            counting->inherited[part->site][metric] += part->values[metric];
    }
    return true;
}

/* The variance of a sample goes with the share of its figures that counts. */
static void scale_variances(float variances[NMT_HEAP_METRICS], const struct nmt_site *site,
                            const int64_t values[NMT_METRICS])
{
    for (int metric = 0; metric < NMT_HEAP_METRICS; metric++)
        variances[metric] = site->variances[metric] * (float)values[metric] /
                            (float)NMT_MAX(site->values[metric], 1);
}

/* Adds a member's site to the tree's row, with kept in place of what it has inherited. */
static void add_site(struct counting *counting, const struct nmt_site *site, uint32_t row,
                     const int64_t inherited[NMT_INHERITED_METRICS], struct amount kept)
{
    struct nmt_snapshot *tree = counting->addend->to;
    const bool is_estimate = site->variances[NMT_METRIC_TOTAL_BYTES] > 0;
    int64_t values[NMT_METRICS];
    float variances[NMT_HEAP_METRICS];
    count_once(values, site->values, inherited, kept);
    if (is_estimate)
        scale_variances(variances, site, values);
    nmt_snapshot_add_to_site(tree, row, values, is_estimate ? variances : NULL);
    if (!tree->out_of_memory)
        tree->sites.at[row].peak_committed_bytes += site->peak_committed_bytes;
    if (counting->shares != NULL)
        counting->shares[site - counting->member->sites.at] = (struct nmt_site_share){
            row, values[NMT_METRIC_LIVE_BYTES], values[NMT_METRIC_LIVE_BLOCKS]};
}

/* Samples must not move the totals, which are exact. */
static void add_sites_with_stacks(struct counting *counting)
{
    static const int64_t none[NMT_INHERITED_METRICS];
    const struct nmt_snapshot *member = counting->member;
    for (size_t row = 0; row < member->sites.count; row++) {
        const struct nmt_site *site = &member->sites.at[row];
        if (site->stack == NMT_EMPTY_STACK)
            continue;
        const int64_t *inherited = counting->inherited != NULL ? counting->inherited[row] : none;
        const uint32_t sum = nmt_addend_site(counting->addend, site);
        const struct amount kept = hold(counting, &counting->counted->sites, sum,
                                        live_in(site->values), live_in(inherited));
        add_site(counting, site, sum, inherited, kept);
        if (member->process.sample_bytes == 0) {
            reduce_rest(&counting->rests[site->category], site->values, inherited);
            add_amount(&counting->rests[site->category].kept, kept, 1);
        }
    }
}

static void add_rests(struct counting *counting)
{
    const struct nmt_snapshot *member = counting->member;
    for (uint32_t row = 0; row < member->categories.count; row++) {
        struct rest *rest = &counting->rests[row];
        const struct amount kept =
            hold(counting, &counting->counted->categories, counting->addend->categories[row],
                 rest->live, live_in(rest->inherited));
        add_amount(&rest->kept, kept, 1);
        const uint32_t stackless =
            nmt_snapshot_find_site(member, (struct nmt_site_key){.category = row});
        if (stackless == NMT_NO_ROW)
            continue;
        const struct nmt_site *site = &member->sites.at[stackless];
        add_site(counting, site, nmt_addend_site(counting->addend, site), rest->inherited, kept);
    }
}

/* Children first, since a category's figures include theirs. */
static void adjust_categories(struct counting *counting)
{
    for (size_t row = counting->member->categories.count; row-- > 0;) {
        struct nmt_category_row *category = &counting->member->categories.at[row];
        const struct amount kept = counting->rests[row].kept;
        category->peak_bytes = nmt_own_peak_bytes(category) + kept.bytes;
        count_once(category->values, category->values, category->inherited, kept);
        category->arena_bytes -= category->inherited_arena_bytes;
        category->arena_peak_bytes -= category->inherited_arena_bytes;
        if (row != NMT_ALL)
            add_amount(&counting->rests[category->parent].kept, kept, 1);
    }
}

void nmt_count_heap_once(struct nmt_counted_heap *counted, struct nmt_snapshot *member,
                         struct nmt_addend *addend, bool counts_inherited)
{
    struct counting counting = {counted, member, addend, .counts_inherited = counts_inherited};
    if (start(&counting)) {
        add_sites_with_stacks(&counting);
        add_rests(&counting);
        adjust_categories(&counting);
        if (counting.shares != NULL)
            nmt_sizes_add(addend->to, member, counting.shares, 1);
    } else {
        addend->to->out_of_memory = true;
    }
    free(counting.rests);
    free(counting.inherited);
    free(counting.shares);
}
