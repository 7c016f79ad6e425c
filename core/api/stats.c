/* A category's figures, from the heap, the arenas and the regions. */
#include "api/stats.h"

#include "region/totals.h"
#include "thread/category_sum.h"
#include "thread/transient.h"

static struct nmt_sum named_sum(const struct nmt_category_record *record)
{
    struct nmt_sum sum = nmt_category_sum(record->number);
    /* A sum is no instant: it can miss a free, and see the allocation that this made room for. If
     * a second one shows that threads were at work, the ceiling is nearer the truth. */
    uint64_t ceiling = (uint64_t)atomic_load(&record->ceiling_bytes);
    if (ceiling != 0 && nmt_live(sum.allocated_bytes, sum.freed_bytes) > ceiling &&
        nmt_category_sum(record->number).freed_bytes != sum.freed_bytes)
        sum.freed_bytes = sum.allocated_bytes - ceiling;
    return sum;
}

nmt_stats nmt_category_read(const struct nmt_category_record *record)
{
    const struct nmt_sum sum =
        nmt_is_transient(record) ? nmt_transient_sum(record) : named_sum(record);
    nmt_region_totals regions = nmt_totals_read(NMT_PROCESS_SPACE, record->number);
    int64_t arena_bytes = atomic_load(&record->arena_bytes);
    int64_t arena_peak_bytes = atomic_load(&record->arena_peak_bytes);
    return (nmt_stats){
        .live_bytes = nmt_live(sum.allocated_bytes, sum.freed_bytes),
        .live_blocks = nmt_live(sum.allocated_blocks, sum.freed_blocks),
        .peak_bytes = nmt_peak_bytes(record, &sum),
        .total_bytes = sum.allocated_bytes,
        .total_blocks = sum.allocated_blocks,
        .reserved_bytes = regions.reserved_bytes,
        .committed_bytes = regions.committed_bytes,
        .peak_committed_bytes = regions.peak_committed_bytes,
        .arenas = (uint64_t)atomic_load(&record->arenas),
        .arena_bytes = (uint64_t)arena_bytes,
        .arena_peak_bytes = (uint64_t)NMT_MAX(arena_peak_bytes, arena_bytes),
    };
}

nmt_status nmt_category_stats(nmt_category category, nmt_stats *out)
{
    if (!nmt_start())
        return NMT_ENOMEM;
    struct nmt_category_record *record = out != NULL ? nmt_category_hold(category) : NULL;
    if (record == NULL)
        return NMT_EINVAL;
    *out = nmt_category_read(record);
    nmt_category_release(record);
    return NMT_OK;
}
