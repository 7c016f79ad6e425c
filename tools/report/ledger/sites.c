/* The heap's figures by site. */
#include "base/hash.h"
#include "ledger/sampling.h"
#include "report/ledger/reading.h"

#include <math.h>
#include <string.h>

static uint32_t row_of(const struct nmt_reading *reading, nmt_ticket ticket)
{
    uint32_t own_row = ticket - NMT_FIRST_SITE - reading->site_records.first;
    if (own_row < reading->site_records.count)
        return own_row;
    const uint32_t number = ticket - NMT_FIRST_SITE;
    return number < reading->site_records.first ? reading->inherited_rows[number] - 1 : NMT_NO_ROW;
}

void nmt_list_sites(struct nmt_reading *reading)
{
    size_t most = reading->site_records.count;
    NMT_EACH (cell, reading->cells)
        most += cell->facts.depth != 0;
    struct nmt_cell *rows = reading->sites.at =
        aligned_alloc(_Alignof(struct nmt_cell), (most + 1) * sizeof *rows);
    reading->inherited_rows = calloc(reading->site_records.first + (size_t)1, sizeof(uint32_t));
    if (rows == NULL || reading->inherited_rows == NULL) {
        reading->site_records.count = reading->site_records.first = 0;
        reading->snapshot->out_of_memory = true;
        return;
    }
    NMT_EACH (record, reading->site_records)
        nmt_widen_site(&rows[reading->sites.count++], record);
    NMT_EACH (cell, reading->cells) {
        const uint32_t number = cell->ticket - NMT_FIRST_SITE;
        if (cell->facts.depth == 0 || number >= reading->site_records.first ||
            reading->inherited_rows[number] != 0)
            continue;
        rows[reading->sites.count++] =
            (struct nmt_cell){.ticket = nmt_load(&cell->ticket), .facts = cell->facts};
        reading->inherited_rows[number] = (uint32_t)reading->sites.count;
    }
}

static struct nmt_site_key key_at(const struct nmt_reading *reading, uint32_t row)
{
    const union nmt_site_facts *facts = &reading->sites.at[row].facts;
    return (struct nmt_site_key){nmt_reading_category(reading, facts->category),
                                 reading->site_stacks[row], (enum nmt_stack_end)facts->end};
}

struct nmt_site nmt_reading_site(const struct nmt_reading *reading, nmt_ticket ticket)
{
    struct nmt_site_key key = {0};
    if (ticket < NMT_FIRST_SITE)
        key.category = nmt_reading_category(reading, nmt_category_of_ticket(ticket));
    else if (row_of(reading, ticket) != NMT_NO_ROW)
        key = key_at(reading, row_of(reading, ticket));
    return (struct nmt_site){.category = key.category, .stack = key.stack, .end = key.end};
}

static struct nmt_sum sum_of(const struct nmt_cell *a, const struct nmt_cell *b, uint32_t peak_mark)
{
    struct nmt_sum sum = {0};
    nmt_sum_tally(&sum, &a->tally, a->peak_mark == peak_mark);
    if (b != NULL)
        nmt_sum_tally(&sum, &b->tally, b->peak_mark == peak_mark);
    return sum;
}

/* Adds a cell to its site's row. */
static void fold_cell(struct nmt_cell *site, const struct nmt_cell *cell, uint32_t peak_mark)
{
    struct nmt_sum sum = sum_of(site, cell, peak_mark);
    nmt_store(&site->tally.allocated_bytes, sum.allocated_bytes);
    nmt_store(&site->tally.allocated_blocks, sum.allocated_blocks);
    nmt_store(&site->tally.freed_bytes, sum.freed_bytes);
    nmt_store(&site->tally.freed_blocks, sum.freed_blocks);
    nmt_store(&site->tally.at_peak_bytes, sum.at_peak_bytes);
    nmt_store(&site->peak_mark, peak_mark);
}

/* That a block of a site was sampled. */
static double chance_of(const union nmt_site_facts *facts, uint32_t sample_bytes)
{
    return -expm1(-(double)nmt_class_least_bytes(facts->size_class) / NMT_MAX(sample_bytes, 1));
}

/* Turns the figures of a sample into those of all blocks, as Horvitz and Thompson do: a block that
 * was taken with probability p stands for 1 / p, and adds (1 - p) / p^2 times its square to the
 * variance. The blocks of a size class are near enough to their mean size. */
static void estimate(int64_t values[NMT_METRICS], float variances[NMT_HEAP_METRICS],
                     const union nmt_site_facts *facts, uint32_t sample_bytes)
{
    /* Rounding by a random amount that is fixed for the site has no bias, and no jitter. */
    const double rounding = ldexp((double)(nmt_mix(facts->word) >> 40), -24);
    const double least_bytes = (double)nmt_class_least_bytes(facts->size_class);
    const double chance = chance_of(facts, sample_bytes);
    const double mean_bytes = fmax((double)values[NMT_METRIC_TOTAL_BYTES] /
                                       fmax((double)values[NMT_METRIC_TOTAL_BLOCKS], 1),
                                   least_bytes);
    for (int metric = 0; metric < NMT_HEAP_METRICS; metric++) {
        double value = (double)values[metric], each = nmt_metric_is_count(metric) ? 1 : mean_bytes;
        variances[metric] = (float)fmin(value * each * (1 - chance) / (chance * chance), 1e36);
        values[metric] = (int64_t)fmin(value / chance + rounding, 1e18);
    }
}

static void set_origin(struct nmt_reading *reading, nmt_ticket ticket, struct nmt_origin origin)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    if (ticket >= NMT_FIRST_STUB)
        return;
    const uint32_t index = nmt_origin_index(ticket);
    while (snapshot->origins.count <= index && !snapshot->out_of_memory)
        nmt_snapshot_push(snapshot, origins, (struct nmt_origin){NMT_NO_ROW, 1, NMT_ALL});
    if (!snapshot->out_of_memory)
        snapshot->origins.at[index] = origin;
}

static nmt_ticket ticket_at(const struct nmt_reading *reading, uint32_t row)
{
    return row < reading->site_records.count ? NMT_FIRST_SITE + reading->site_records.first + row
                                             : nmt_load(&reading->sites.at[row].ticket);
}

/* By row. A child that nmt has not started in has had none. */
static uint64_t *count_temporaries(struct nmt_reading *reading)
{
    uint64_t *counts = nmt_reading_allocate(reading, reading->sites.count, sizeof *counts);
    if (counts == NULL || !reading->snapshot->has_temporary || reading->request->is_inherited)
        return counts;
    for (uint32_t row = 0; row < reading->site_records.count; row++)
        counts[row] = nmt_site_temporaries(&reading->site_records.at[row]);
    NMT_EACH (cell, reading->cells) {
        uint32_t row = row_of(reading, cell->ticket);
        if (row != NMT_NO_ROW)
            counts[row] += nmt_cell_temporaries(cell);
    }
    return counts;
}

/* Only sites count temporary blocks, so a category's are the sum of those. */
static void sum_temporaries(struct nmt_snapshot *snapshot)
{
    struct nmt_category_row *categories = snapshot->categories.at;
    for (size_t i = snapshot->categories.count - 1; i > NMT_ALL; i--)
        categories[categories[i].parent].values[NMT_METRIC_TEMPORARY] +=
            categories[i].values[NMT_METRIC_TEMPORARY];
}

static void add_inherited_part(struct nmt_snapshot *snapshot, uint32_t row,
                               const int64_t values[NMT_METRICS])
{
    snapshot->out_of_memory |=
        !nmt_array_reserve(&snapshot->inherited_parts, snapshot->inherited_parts.count + 1);
    if (snapshot->out_of_memory)
        return;
    struct nmt_inherited_part *part =
        &snapshot->inherited_parts.at[snapshot->inherited_parts.count++];
    part->site = row;
    for (int metric = 0; metric < NMT_INHERITED_METRICS; metric++)
        part->values[metric] = values[metric];
}

static void read_site(struct nmt_reading *reading, uint32_t index, uint64_t temporaries)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    const struct nmt_cell *cell = &reading->sites.at[index];
    const struct nmt_sum sum = sum_of(cell, NULL, reading->header.peak_mark);
    if (cell->facts.depth == 0 || (sum.allocated_blocks | sum.allocated_bytes) == 0)
        return;
    const struct nmt_site_key key = key_at(reading, index);
    const bool is_sample = cell->facts.size_class != 0;
    struct nmt_origin origin = {nmt_snapshot_site(snapshot, key), 1, key.category};
    int64_t values[NMT_METRICS] = {0};
    float variances[NMT_HEAP_METRICS];
    nmt_set_heap_values(values, &sum);
    if (is_sample) {
        estimate(values, variances, &cell->facts, reading->header.sample_bytes);
        origin.weight = (float)(1 / chance_of(&cell->facts, reading->header.sample_bytes));
    } else { /* between two samples there are allocations that no site hears of */
        values[NMT_METRIC_TEMPORARY] = nmt_clamp(temporaries);
    }
    nmt_snapshot_add_to_site(snapshot, origin.site, values, is_sample ? variances : NULL);
    snapshot->categories.at[key.category].values[NMT_METRIC_TEMPORARY] +=
        values[NMT_METRIC_TEMPORARY];
    const nmt_ticket ticket = ticket_at(reading, index);
    set_origin(reading, ticket, origin);
    if (nmt_reading_is_inherited(reading, ticket))
        add_inherited_part(snapshot, origin.site, values);
    nmt_read_site_sizes(reading, ticket, origin.site, values);
}

/* sites is by row of category, or NULL if they have none. */
static void set_stackless_origins(struct nmt_reading *reading, const uint32_t *sites)
{
    for (uint32_t number = 0; number < NMT_MIN(reading->categories.count, NMT_MAX_CATEGORIES);
         number++) {
        const uint32_t row = nmt_reading_category(reading, number);
        set_origin(reading, number + 1 /* its ticket in the first bank */,
                   (struct nmt_origin){sites != NULL ? sites[row] : NMT_NO_ROW, 1, row});
    }
}

void nmt_read_sites(struct nmt_reading *reading)
{
    set_stackless_origins(reading, NULL);
    uint32_t peak_mark = reading->header.peak_mark;
    reading->snapshot->has_temporary = reading->snapshot->process.level == NMT_LEVEL_DETAIL;
    uint64_t *temporaries = count_temporaries(reading);
    if (temporaries == NULL)
        return;
    NMT_EACH (cell, reading->cells) {
        uint32_t row = row_of(reading, cell->ticket);
        if (row != NMT_NO_ROW)
            fold_cell(&reading->sites.at[row], cell, peak_mark);
    }
    reading->snapshot->out_of_memory |=
        !nmt_array_reserve(&reading->snapshot->sites, reading->sites.count) ||
        !nmt_row_index_reserve(&reading->snapshot->site_index, reading->sites.count);
    for (uint32_t index = 0; index < reading->sites.count; index++) {
        if (index + NMT_PREFETCH_ROUNDS < reading->sites.count)
            nmt_snapshot_prefetch_site(reading->snapshot,
                                       key_at(reading, index + NMT_PREFETCH_ROUNDS));
        read_site(reading, index, temporaries[index]);
    }
    free(temporaries);
    sum_temporaries(reading->snapshot);
}

static void subtract(struct nmt_site *rest, const int64_t values[NMT_METRICS])
{
    for (int metric = 0; metric < NMT_METRICS; metric++)
        rest->values[metric] -= values[metric];
}

void nmt_add_stackless_sites(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    /* Otherwise a difference only shows that a running process was read in several steps, or
     * the error of estimates. */
    if (!(snapshot->process.flags & (NMT_LEDGER_STACKLESS | NMT_LEDGER_TRUNCATED)) &&
        snapshot->process.level != NMT_LEVEL_SUMMARY)
        return;
    struct nmt_site *rests =
        nmt_reading_allocate(reading, snapshot->categories.count, sizeof *rests);
    uint32_t *sites = nmt_reading_allocate(reading, snapshot->categories.count, sizeof *sites);
    if (rests == NULL || sites == NULL) {
        free(rests);
        free(sites);
        return;
    }
    /* What a transient has with a stack is in its named ancestor's sites. */
    const size_t rows =
        snapshot->sites.count == 0 ? snapshot->categories.count : reading->named_rows;
    for (uint32_t row = 0; row < rows; row++) {
        const struct nmt_category_row *category = &snapshot->categories.at[row];
        rests[row].category = row;
        memcpy(rests[row].values, category->values, sizeof category->values);
        if (row != 0)
            subtract(&rests[category->parent], category->values);
    }
    NMT_EACH (site, snapshot->sites) {
        subtract(&rests[site->category], site->values);
        nmt_add_variances(rests[site->category].variances, site->variances);
    }
    for (struct nmt_site *rest = rests; rest < rests + snapshot->categories.count; rest++) {
        bool any = false;
        for (int metric = 0; metric < NMT_METRICS; metric++) {
            rest->values[metric] = NMT_MAX(rest->values[metric], 0);
            any |= rest->values[metric] > 0;
        }
        sites[rest - rests] = any ? nmt_snapshot_add_site(snapshot, rest) : NMT_NO_ROW;
    }
    set_stackless_origins(reading, sites);
    free(sites);
    free(rests);
}
