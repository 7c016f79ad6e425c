/* The heap's figures by site. */
#include "report/ledger/reading.h"

#include <string.h>

static uint32_t own_row(const struct nmt_reading *reading, nmt_ticket ticket)
{
    return ticket - NMT_FIRST_SITE - reading->sites.first;
}

void nmt_index_inherited_sites(struct nmt_reading *reading)
{
    for (uint32_t row = 0; reading->sites.first != 0 && row < reading->sites.count; row++) {
        nmt_ticket ticket = reading->sites.at[row].ticket;
        if (ticket != NMT_NO_TICKET && own_row(reading, ticket) != row)
            reading->snapshot->out_of_memory |=
                !nmt_row_index_add(&reading->inherited_sites, nmt_hash_word(0, ticket), row);
    }
}

static uint32_t row_of(const struct nmt_reading *reading, nmt_ticket ticket)
{
    if (own_row(reading, ticket) < reading->sites.count)
        return own_row(reading, ticket);
    NMT_EACH_MATCH (row, &reading->inherited_sites, nmt_hash_word(0, ticket)) {
        if (reading->sites.at[row].ticket == ticket)
            return row;
    }
    return NMT_NO_ROW;
}

static struct nmt_site site_at(const struct nmt_reading *reading, uint32_t row)
{
    const struct nmt_cell *cell = &reading->sites.at[row];
    return (struct nmt_site){.category = nmt_reading_category(reading, cell->category),
                             .stack = reading->site_stacks[row],
                             .end = (enum nmt_stack_end)NMT_MIN(cell->end, NMT_STACK_UNREADABLE)};
}

struct nmt_site nmt_reading_site(const struct nmt_reading *reading, nmt_ticket ticket)
{
    if (ticket < NMT_FIRST_SITE)
        return (struct nmt_site){.category = nmt_reading_category(reading, ticket - 1)};
    uint32_t row = row_of(reading, ticket);
    return row != NMT_NO_ROW ? site_at(reading, row) : (struct nmt_site){0};
}

static struct nmt_sum sum_of(const struct nmt_cell *a, const struct nmt_cell *b, uint32_t peak_mark)
{
    struct nmt_sum sum = {0};
    nmt_sum_tally(&sum, &a->tally, a->peak_mark == peak_mark);
    if (b != NULL)
        nmt_sum_tally(&sum, &b->tally, b->peak_mark == peak_mark);
    return sum;
}

/* Adds a further cell to our copy of its site's own. */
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

void nmt_read_sites(struct nmt_reading *reading)
{
    uint32_t peak_mark = reading->header.peak_mark;
    NMT_EACH (cell, reading->cells) {
        uint32_t row = row_of(reading, cell->ticket);
        if (row != NMT_NO_ROW)
            fold_cell(&reading->sites.at[row], cell, peak_mark);
    }
    reading->snapshot->out_of_memory |=
        !nmt_array_reserve(&reading->snapshot->sites, reading->sites.count);
    for (uint32_t index = 0; index < reading->sites.count; index++) {
        const struct nmt_cell *cell = &reading->sites.at[index];
        struct nmt_sum sum = sum_of(cell, NULL, peak_mark);
        if (cell->ticket == NMT_NO_TICKET || (sum.allocated_blocks | sum.allocated_bytes) == 0)
            continue;
        struct nmt_site site = site_at(reading, index);
        nmt_set_heap_values(site.values, &sum);
        nmt_snapshot_add_site(reading->snapshot, &site);
    }
}

static void subtract(struct nmt_site *rest, const int64_t values[NMT_METRICS])
{
    for (int metric = 0; metric < NMT_METRICS; metric++)
        rest->values[metric] -= values[metric];
}

void nmt_add_stackless_sites(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    /* Otherwise a difference only shows that a running process was read in several steps. */
    if (!(snapshot->process.flags & (NMT_LEDGER_STACKLESS | NMT_LEDGER_TRUNCATED)) &&
        snapshot->process.level == NMT_LEVEL_DETAIL)
        return;
    struct nmt_site *rests =
        nmt_reading_allocate(reading, snapshot->categories.count, sizeof *rests);
    if (rests == NULL)
        return;
    for (uint32_t row = 0; row < snapshot->categories.count; row++) {
        const struct nmt_category_row *category = &snapshot->categories.at[row];
        rests[row].category = row;
        memcpy(rests[row].values, category->values, sizeof category->values);
        if (row != 0)
            subtract(&rests[category->parent], category->values);
    }
    NMT_EACH (site, snapshot->sites)
        subtract(&rests[site->category], site->values);
    for (struct nmt_site *rest = rests; rest < rests + snapshot->categories.count; rest++) {
        bool any = false;
        for (int metric = 0; metric < NMT_METRICS; metric++) {
            rest->values[metric] = NMT_MAX(rest->values[metric], 0);
            any |= rest->values[metric] > 0;
        }
        if (any)
            nmt_snapshot_add_site(snapshot, rest);
    }
    free(rests);
}
