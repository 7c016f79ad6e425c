#include "report/format/size_rows.h"

#include "base/compiler.h"
#include "report/sizes.h"

#include <inttypes.h>

const char *nmt_size_range_name(struct nmt_page *page, unsigned range)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    const uint64_t least = nmt_range_least_bytes(range);
    if (least <= 1)
        return nmt_page_text(page, "%" PRIu64 " B", least);
    if (least < 1024 || page->options->scale == NMT_SCALE_B)
        return nmt_page_text(page, "%" PRIu64 "-%" PRIu64 " B", least, 2 * least - 1);
    const unsigned unit = (range - 1) / 10, count = (unsigned)(least >> 10 * unit);
    return nmt_page_text(page, "%u-%u %s", count, 2 * count, units[unit]);
}

/* A site's variance is shared among its ranges as its figure is. */
static void add_share(struct nmt_row *row, const struct nmt_site *site, enum nmt_metric metric,
                      int64_t value)
{
    row->values[metric] += value;
    if (site->variances[metric] > 0)
        row->variances[metric] +=
            site->variances[metric] *
            NMT_MIN(__builtin_fabsf((float)value / (float)(site->values[metric] ?: 1)), 1);
}

struct nmt_rows nmt_rows_of_sizes(struct nmt_page *page)
{
    const bool *kept = nmt_sites_kept(page);
    struct nmt_rows rows = {.at = nmt_page_zeroed(page, NMT_SIZE_RANGES, sizeof *rows.at)};
    if (kept == NULL || rows.at == NULL)
        return rows;
    nmt_size_rows sizes = {0};
    page->out_of_memory |= !nmt_sizes_list(page->snapshot, &sizes);
    NMT_EACH (size, sizes) {
        if (!kept[size->site])
            continue;
        const struct nmt_site *site = &page->snapshot->sites.at[size->site];
        add_share(&rows.at[size->range], site, NMT_METRIC_LIVE_BYTES, size->live_bytes);
        add_share(&rows.at[size->range], site, NMT_METRIC_LIVE_BLOCKS, size->live_blocks);
    }
    free(sizes.at);
    for (unsigned range = 0; range < NMT_SIZE_RANGES; range++) {
        struct nmt_row row = rows.at[range];
        row.source = range;
        if (row.values[NMT_METRIC_LIVE_BYTES] == 0 && row.values[NMT_METRIC_LIVE_BLOCKS] == 0)
            continue;
        row.name = nmt_size_range_name(page, range);
        rows.at[rows.count++] = row;
    }
    return rows;
}

struct nmt_row_sizes nmt_sizes_of_rows(struct nmt_page *page, struct nmt_rows rows)
{
    nmt_size_rows sizes = {0};
    page->out_of_memory |= rows.row_of_site != NULL && !nmt_sizes_list(page->snapshot, &sizes);
    size_t kept = 0;
    NMT_EACH (size, sizes) {
        size->site = rows.row_of_site[size->site];
        if (size->site != NMT_NO_ROW)
            sizes.at[kept++] = *size;
    }
    sizes.count = kept;
    nmt_sizes_merge(&sizes);
    kept = 0;
    NMT_EACH (size, sizes) {
        if (size->live_bytes != 0 || size->live_blocks != 0)
            sizes.at[kept++] = *size;
    }
    if (sizes.at == NULL || nmt_page_own(page, sizes.at) == NULL)
        return (struct nmt_row_sizes){0};
    return (struct nmt_row_sizes){sizes.at, kept};
}

static int compare_row(const void *row, const void *size)
{
    return NMT_ORDER(*(const size_t *)row, ((const struct nmt_size_row *)size)->site);
}

struct nmt_row_sizes nmt_sizes_of_row(struct nmt_row_sizes all, size_t row)
{
    struct nmt_row_sizes part = {
        .at = all.count > 0 ? bsearch(&row, all.at, all.count, sizeof *all.at, compare_row) : NULL};
    if (part.at == NULL)
        return part;
    while (part.at > all.at && part.at[-1].site == row)
        part.at--;
    while (part.at + part.count < all.at + all.count && part.at[part.count].site == row)
        part.count++;
    return part;
}
