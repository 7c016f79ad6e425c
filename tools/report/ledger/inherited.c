/* The part of each category that a fork child has inherited. */
#include "report/ledger/reading.h"

#include <string.h>

static void set_inherited(struct nmt_category_row *row, const struct nmt_sum *sum,
                          int64_t arena_bytes)
{
    int64_t values[NMT_METRICS];
    nmt_set_heap_values(values, sum);
    for (int metric = 0; metric < NMT_INHERITED_METRICS; metric++)
        row->inherited[metric] = NMT_MIN(values[metric], row->values[metric]);
    row->inherited_arena_bytes = NMT_MIN(NMT_MAX(arena_bytes, 0), row->arena_bytes);
}

/* What a cell has as allocated is in its category's tally already. */
static void count_frees(struct nmt_sum *sum, const struct nmt_cell *cell, uint32_t peak_mark)
{
    struct nmt_sum own = {0};
    nmt_sum_tally(&own, &cell->tally, cell->peak_mark == peak_mark);
    sum->freed_bytes += own.freed_bytes;
    sum->freed_blocks += own.freed_blocks;
    sum->at_peak_bytes += own.at_peak_bytes - (int64_t)own.allocated_bytes;
}

static void read_named(struct nmt_reading *reading)
{
    const struct nmt_ledger_header *header = &reading->header;
    const struct nmt_category_record *records = reading->categories.at;
    const uint32_t count = (uint32_t)NMT_MIN(reading->categories.count, NMT_MAX_CATEGORIES);
    struct nmt_sum *sums = nmt_reading_allocate(reading, count, sizeof *sums);
    if (sums == NULL)
        return;
    NMT_EACH (cell, reading->cells) {
        if (cell->ticket != NMT_NO_TICKET && nmt_ticket_is_inherited(header, cell->ticket) &&
            cell->facts.category < count)
            count_frees(&sums[cell->facts.category], cell, header->peak_mark);
    }
    for (uint32_t number = count; number-- > 0;) {
        const struct nmt_category_record *record = &records[number];
        const uint32_t row = nmt_reading_category(reading, number);
        nmt_sum_tally(&sums[number], &record->inherited,
                      record->inherited_peak_mark == header->peak_mark);
        if (number != NMT_ALL)
            nmt_sum_descendant(&sums[record->parent < number ? record->parent : NMT_ALL],
                               &sums[number]);
        if (row != 0 || number == NMT_ALL)
            set_inherited(&reading->snapshot->categories.at[row], &sums[number],
                          record->arena_bytes_at_fork);
    }
    free(sums);
}

/* Their frees are not told apart, so a transient is taken to have kept what it can. */
static void read_transients(struct nmt_reading *reading)
{
    for (uint32_t i = 0; reading->transient_rows != NULL && i < reading->transients.count; i++) {
        const struct nmt_category_record *record = &reading->transients.at[i];
        const uint32_t row = reading->transient_rows[i];
        const struct nmt_sum sum = {record->bytes_at_fork, record->blocks_at_fork,
                                    .at_peak_bytes = (int64_t)record->bytes_at_fork};
        if (nmt_reading_is_open(reading, NMT_MAX_CATEGORIES + i) && row >= reading->named_rows)
            set_inherited(&reading->snapshot->categories.at[row], &sum, 0);
    }
}

void nmt_read_inherited_totals(struct nmt_reading *reading)
{
    if (reading->request->is_inherited) {
        NMT_EACH (row, reading->snapshot->categories) {
            memcpy(row->inherited, row->values, sizeof row->inherited);
            row->inherited_arena_bytes = row->arena_bytes;
        }
    } else if (reading->header.flags & NMT_LEDGER_COUNTS_INHERITED) {
        read_named(reading);
        read_transients(reading);
    }
}
