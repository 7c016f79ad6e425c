/* The state that the steps of nmt_ledger_snapshot() share. */
#ifndef NMT_REPORT_LEDGER_READING_H
#define NMT_REPORT_LEDGER_READING_H

#include "ledger/sums.h"
#include "report/ledger/read.h"

struct nmt_reading {
    const struct nmt_ledger_request *request;
    struct nmt_ledger_header header;
    struct nmt_snapshot *snapshot;

    struct nmt_region_copies regions;
    NMT_COPY(struct nmt_site_record) site_records;
    /* sites has those records, widened, and then a row for each site that lies before them. */
    NMT_COPY(struct nmt_cell) cells, sites;
    NMT_COPY(uint32_t) frames;
    NMT_COPY(struct nmt_module) modules;
    NMT_COPY(struct nmt_thread_record) threads;
    NMT_COPY(struct nmt_account_record) accounts;
    NMT_COPY(struct nmt_category_record) categories;
    NMT_COPY(struct nmt_category_record) transients, transients_after;
    NMT_COPY(char) text;
    NMT_ARRAY(struct nmt_census_count) census; /* by ticket */

    uint32_t category_rows[NMT_MAX_CATEGORIES]; /* the root's, for a number that is not in use */
    uint32_t *transient_rows; /* parallel to transients; for one that is closed, its parent's */
    bool *has_namesake;       /* likewise */
    size_t named_rows;        /* those of the transients follow */
    unsigned refusal_notes;
    uint32_t *site_stacks;    /* parallel to sites */
    uint32_t *inherited_rows; /* of the sites before the first record, by number; each plus one */
};

const char *nmt_reading_text(const struct nmt_reading *reading, uint32_t offset);

/* Zeroed memory, or NULL, which is noted in the snapshot. */
void *nmt_reading_allocate(struct nmt_reading *reading, size_t count, size_t item_bytes);

/* The category, stack and end that a ticket names. */
struct nmt_site nmt_reading_site(const struct nmt_reading *reading, nmt_ticket ticket);

/* Fills sites and inherited_rows. */
void nmt_list_sites(struct nmt_reading *reading);
/* Makes the copies what they would be once nmt had started in the child. */
void nmt_start_as_child(struct nmt_reading *reading);
void nmt_read_summary(struct nmt_reading *reading);
void nmt_read_embedded_allocators(struct nmt_reading *reading);
void nmt_read_region_totals(struct nmt_reading *reading);
void nmt_read_inherited_totals(struct nmt_reading *reading);
/* Each fills site_stacks. The first passes over the sites that have a stack there already. */
void nmt_read_stacks(struct nmt_reading *reading);
void nmt_read_known_stacks(struct nmt_reading *reading);
void nmt_read_sites(struct nmt_reading *reading);
void nmt_read_thread_stacks(struct nmt_reading *reading);
void nmt_read_region_sites(struct nmt_reading *reading);
void nmt_read_address_map(struct nmt_reading *reading);
/* The second of these is for each ledger's site: its figures, and the snapshot's that has them. */
void nmt_begin_sizes(struct nmt_reading *reading);
void nmt_read_site_sizes(struct nmt_reading *reading, nmt_ticket ticket, uint32_t site,
                         const int64_t values[NMT_METRICS]);
void nmt_end_sizes(struct nmt_reading *reading);
/* Gives each category a site with no stack for what its other sites do not explain. */
void nmt_add_stackless_sites(struct nmt_reading *reading);

static inline uint32_t nmt_reading_category(const struct nmt_reading *reading, uint32_t number)
{
    if (number < NMT_MAX_CATEGORIES)
        return reading->category_rows[number];
    number -= NMT_MAX_CATEGORIES;
    return reading->transient_rows != NULL && number < reading->transients.count
               ? reading->transient_rows[number]
               : 0;
}

/* False for a transient that was not open throughout the reading. */
static inline bool nmt_reading_is_open(const struct nmt_reading *reading, uint32_t number)
{
    const uint32_t index = number - NMT_MAX_CATEGORIES;
    return number < NMT_MAX_CATEGORIES ||
           (index < NMT_MIN(reading->transients.count, reading->transients_after.count) &&
            reading->transients.at[index].handle != 0 &&
            reading->transients.at[index].handle == reading->transients_after.at[index].handle);
}

/* Whether to ask the kernel about each of so many threads. That takes tens of microseconds a time,
 * and a summary must stay quick. */
static inline bool nmt_reading_may_probe(const struct nmt_reading *reading, size_t threads)
{
    return reading->request->live_pid != 0 && threads > 0 &&
           (reading->snapshot->has_detail || threads <= 256);
}

static inline bool nmt_reading_is_inherited(const struct nmt_reading *reading, nmt_ticket ticket)
{
    return reading->request->is_inherited || nmt_ticket_is_inherited(&reading->header, ticket);
}

/* These two take an index in the copy of the frames. The first is false for what the second gives
 * where a stack ends. */
static inline bool nmt_reading_is_frame(const struct nmt_reading *reading, uint32_t index)
{
    return index < reading->frames.count && reading->frames.at[index] != 0;
}

static inline uint32_t nmt_reading_outwards(const struct nmt_reading *reading, uint32_t index)
{
    const uint32_t first = reading->frames.first;
    return index > 0 ? nmt_frame_outwards(first + index, reading->frames.at[index - 1]) - first
                     : UINT32_MAX;
}

static inline uint32_t nmt_reading_innermost(const struct nmt_reading *reading,
                                             const struct nmt_cell *site)
{
    return site->facts.stack - reading->frames.first;
}

static inline uint16_t nmt_site_depth(const struct nmt_cell *site)
{
    return NMT_MIN(site->facts.depth, NMT_MAX_DEPTH);
}

/* A counter as a figure of the model. */
static inline int64_t nmt_clamp(uint64_t counter)
{
    return (int64_t)nmt_live(counter, 0);
}

static inline void nmt_set_heap_values(int64_t values[NMT_METRICS], const struct nmt_sum *sum)
{
    values[NMT_METRIC_LIVE_BYTES] = nmt_clamp(sum->allocated_bytes - sum->freed_bytes);
    values[NMT_METRIC_LIVE_BLOCKS] = nmt_clamp(sum->allocated_blocks - sum->freed_blocks);
    values[NMT_METRIC_TOTAL_BYTES] = nmt_clamp(sum->allocated_bytes);
    values[NMT_METRIC_TOTAL_BLOCKS] = nmt_clamp(sum->allocated_blocks);
    values[NMT_METRIC_AT_PEAK] = NMT_MAX(sum->at_peak_bytes, 0);
}

#endif
