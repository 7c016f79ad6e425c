#include "report/sizes.h"

#include "base/compiler.h"

struct nmt_size_row nmt_size_by_mean(uint32_t site, int64_t bytes, int64_t blocks)
{
    const int64_t mean = bytes > 0 && blocks > 0 ? bytes / blocks : 0;
    return (struct nmt_size_row){site, nmt_size_range((uint64_t)mean), bytes, blocks, false};
}

static struct nmt_size_row mean_of_site(const struct nmt_snapshot *snapshot, uint32_t site)
{
    const int64_t *values = snapshot->sites.at[site].values;
    return nmt_size_by_mean(site, values[NMT_METRIC_LIVE_BYTES], values[NMT_METRIC_LIVE_BLOCKS]);
}

/* By site: 0, 1, or 2 for any more. NULL if there is no memory. */
static uint8_t *count_rows(const struct nmt_snapshot *snapshot)
{
    uint8_t *counts = calloc(snapshot->sites.count + 1, 1);
    for (size_t i = 0; counts != NULL && i < snapshot->sizes.count; i++)
        counts[snapshot->sizes.at[i].site] += counts[snapshot->sizes.at[i].site] < 2;
    return counts;
}

bool nmt_sizes_list(const struct nmt_snapshot *snapshot, nmt_size_rows *rows)
{
    uint8_t *counts = count_rows(snapshot);
    bool ok = counts != NULL;
    NMT_EACH (row, snapshot->sizes)
        ok = ok && nmt_array_push(rows, *row);
    for (uint32_t site = 0; ok && site < snapshot->sites.count; site++) {
        const struct nmt_size_row mean = mean_of_site(snapshot, site);
        if (counts[site] == 0 && mean.live_blocks > 0 && !snapshot->is_diff)
            ok = nmt_array_push(rows, mean);
    }
    free(counts);
    return ok;
}

static int compare_rows(const void *left, const void *right)
{
    const struct nmt_size_row *a = left, *b = right;
    return NMT_ORDER(a->site, b->site) ?: NMT_ORDER(a->range, b->range);
}

void nmt_sizes_merge(nmt_size_rows *rows)
{
    nmt_array_sort(rows, compare_rows);
    size_t kept = 0;
    for (size_t i = 0; i < rows->count;) {
        struct nmt_size_row sum = rows->at[i];
        while (++i < rows->count && compare_rows(&sum, &rows->at[i]) == 0) {
            sum.live_bytes += rows->at[i].live_bytes;
            sum.live_blocks += rows->at[i].live_blocks;
        }
        rows->at[kept++] = sum;
    }
    rows->count = kept;
}

void nmt_sizes_compact(struct nmt_snapshot *snapshot)
{
    uint8_t *counts = count_rows(snapshot);
    snapshot->out_of_memory |= counts == NULL;
    if (counts == NULL)
        return;
    size_t kept = 0;
    NMT_EACH (row, snapshot->sizes) {
        const struct nmt_size_row mean = mean_of_site(snapshot, row->site);
        if (counts[row->site] > 1 || row->range != mean.range ||
            row->live_bytes != mean.live_bytes || row->live_blocks != mean.live_blocks)
            snapshot->sizes.at[kept++] = *row;
    }
    snapshot->sizes.count = kept;
    free(counts);
}

/* A tree of many members has few distinct rows, so a full array is merged before it grows. */
static void add_row(struct nmt_snapshot *to, struct nmt_size_row row, int sign)
{
    if (!to->is_diff && to->sizes.count == to->sizes.capacity) {
        nmt_sizes_merge(&to->sizes);
        to->out_of_memory |= !nmt_array_reserve(&to->sizes, 2 * to->sizes.count);
    }
    nmt_snapshot_push(to, sizes,
                      (struct nmt_size_row){row.site, row.range, sign * row.live_bytes,
                                            sign * row.live_blocks, false});
}

static bool is_whole(const struct nmt_site *site, const struct nmt_site_share *share)
{
    return share->bytes == site->values[NMT_METRIC_LIVE_BYTES] &&
           share->blocks == site->values[NMT_METRIC_LIVE_BLOCKS];
}

void nmt_sizes_add(struct nmt_snapshot *to, const struct nmt_snapshot *from,
                   struct nmt_site_share *shares, int sign)
{
    enum { WHOLE_WITH_ROWS = 1, PART };
    uint8_t *kinds = to->out_of_memory ? NULL : calloc(from->sites.count + 1, 1);
    to->out_of_memory = kinds == NULL;
    if (kinds == NULL)
        return;
    NMT_EACH (row, from->sizes) {
        struct nmt_site_share *share = &shares[row->site];
        if (kinds[row->site] == 0)
            kinds[row->site] = is_whole(&from->sites.at[row->site], share) ? WHOLE_WITH_ROWS : PART;
        if (kinds[row->site] == PART && row->is_inherited)
            continue;
        share->bytes -= row->live_bytes;
        share->blocks -= row->live_blocks;
        add_row(to,
                (struct nmt_size_row){share->site, row->range, row->live_bytes, row->live_blocks,
                                      false},
                sign);
    }
    for (size_t site = 0; site < from->sites.count; site++) {
        const struct nmt_site_share rest = shares[site];
        if (kinds[site] == WHOLE_WITH_ROWS || rest.blocks <= 0 || rest.bytes < 0)
            continue;
        to->has_sizes &= from->has_sizes || rest.blocks == 1;
        add_row(to, nmt_size_by_mean(rest.site, rest.bytes, rest.blocks), sign);
    }
    free(kinds);
}
