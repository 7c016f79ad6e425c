/* The sizes of live blocks, as far as a ledger tells them: by the census that its process took as
 * it exited, or because each sampled site has blocks of one class. */
#include "report/ledger/reading.h"
#include "report/sizes.h"

#include <string.h>

static int compare_counts(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_census_count *)a)->ticket,
                     ((const struct nmt_census_count *)b)->ticket);
}

/* False if there is none, or it is not whole. Offsets only fall, so a damaged chain ends. */
static bool copy_census(struct nmt_reading *reading)
{
    struct nmt_census_chunk chunk;
    uint32_t at = reading->request->is_inherited ? 0 : reading->header.census;
    for (size_t end = reading->text.count; at != 0 && at + sizeof chunk <= end; at = chunk.older) {
        memcpy(&chunk, reading->text.at + at, sizeof chunk);
        for (uint32_t i = 0; i < NMT_MIN(chunk.count, NMT_CENSUS_CHUNK_COUNTS); i++)
            reading->snapshot->out_of_memory |= !nmt_array_push(&reading->census, chunk.counts[i]);
        if (chunk.older == 0) {
            nmt_array_sort(&reading->census, compare_counts);
            return true;
        }
        end = at;
    }
    reading->census.count = 0;
    return false;
}

void nmt_begin_sizes(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    const bool is_whole =
        reading->request->live_pid != 0 || !(snapshot->process.flags & NMT_LEDGER_TRUNCATED);
    snapshot->has_sizes =
        (is_whole && copy_census(reading)) || snapshot->process.level == NMT_LEVEL_SAMPLED;
}

static void add_count(struct nmt_reading *reading, uint32_t site,
                      const struct nmt_census_count *count)
{
    nmt_snapshot_push(reading->snapshot, sizes,
                      (struct nmt_size_row){site, count->range % NMT_SIZE_RANGES,
                                            nmt_clamp(count->bytes), nmt_clamp(count->blocks),
                                            nmt_reading_is_inherited(reading, count->ticket)});
}

/* The first count whose ticket is no lower. */
static size_t find_counts(const struct nmt_reading *reading, nmt_ticket ticket)
{
    size_t low = 0;
    for (size_t high = reading->census.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (reading->census.at[middle].ticket < ticket)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Other threads, and the last destructors, may free blocks after the census. A site that has fewer
 * than were counted is left to its mean. */
void nmt_read_site_sizes(struct nmt_reading *reading, nmt_ticket ticket, uint32_t site,
                         const int64_t values[NMT_METRICS])
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    int64_t bytes = values[NMT_METRIC_LIVE_BYTES], blocks = values[NMT_METRIC_LIVE_BLOCKS];
    if (!snapshot->has_sizes || blocks == 0 || snapshot->out_of_memory)
        return;
    const size_t earlier_rows = snapshot->sizes.count;
    for (size_t i = find_counts(reading, ticket);
         i < reading->census.count && reading->census.at[i].ticket == ticket; i++) {
        add_count(reading, site, &reading->census.at[i]);
        bytes -= nmt_clamp(reading->census.at[i].bytes);
        blocks -= nmt_clamp(reading->census.at[i].blocks);
    }
    if (bytes < 0 || blocks < 0 || (blocks == 0 && bytes != 0)) {
        snapshot->sizes.count = earlier_rows;
        bytes = values[NMT_METRIC_LIVE_BYTES];
        blocks = values[NMT_METRIC_LIVE_BLOCKS];
    }
    struct nmt_size_row rest = nmt_size_by_mean(site, bytes, blocks);
    rest.is_inherited = nmt_reading_is_inherited(reading, ticket);
    if (blocks > 0)
        nmt_snapshot_push(snapshot, sizes, rest);
}

/* Where there are samples, those stand for the blocks that have no stack. */
void nmt_end_sizes(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    NMT_EACH (count, reading->census) {
        if (count->ticket - 1 >= NMT_FIRST_SITE - 1 || snapshot->process.sample_bytes != 0)
            continue;
        const struct nmt_site stackless = nmt_reading_site(reading, count->ticket);
        const uint32_t site = nmt_snapshot_add_site(snapshot, &stackless);
        if (!snapshot->out_of_memory)
            add_count(reading, site, count);
    }
    nmt_sizes_compact(snapshot);
}
