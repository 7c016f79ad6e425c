/* Mapped memory and thread stacks. */
#include "report/ledger/reading.h"
#include "report/live/shared.h"

#include <unistd.h>

static int compare_spaces(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_space_copy *)a)->space,
                     ((const struct nmt_space_copy *)b)->space);
}

static uint32_t space_row(const struct nmt_reading *reading, nmt_space space)
{
    const struct nmt_space_copy *first = reading->regions.spaces.at, key = {.space = space};
    size_t count = reading->snapshot->spaces.count;
    const struct nmt_space_copy *found =
        count > 0 ? bsearch(&key, first, count, sizeof key, compare_spaces) : NULL;
    return found != NULL ? (uint32_t)(found - first) : NMT_NO_ROW;
}

static bool counts_in_categories(const struct nmt_total_copy *total)
{
    return total->space == 0 && total->use == NMT_REGION_PROGRAM;
}

static void add_totals(int64_t *reserved, int64_t *committed, int64_t *peak,
                       const nmt_region_totals *totals)
{
    *reserved += nmt_clamp(totals->reserved_bytes);
    *committed += nmt_clamp(totals->committed_bytes);
    *peak += nmt_clamp(totals->peak_committed_bytes);
}

static void add_category_total(struct nmt_reading *reading, const struct nmt_total_copy *total)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    uint32_t row = nmt_reading_category(reading, total->category);
    if (counts_in_categories(total) && (row != 0 || total->category == NMT_ALL) &&
        nmt_reading_is_open(reading, total->category)) {
        struct nmt_category_row *category = &snapshot->categories.at[row];
        add_totals(&category->values[NMT_METRIC_RESERVED], &category->values[NMT_METRIC_COMMITTED],
                   &category->peak_committed_bytes, &total->totals);
    }
    row = space_row(reading, total->space);
    if (total->category != NMT_ALL || row == NMT_NO_ROW)
        return;
    struct nmt_space_row *space = &snapshot->spaces.at[row];
    if (total->use == NMT_REGION_PROGRAM)
        add_totals(&space->reserved_bytes, &space->committed_bytes, &space->peak_committed_bytes,
                   &total->totals);
    else if (total->use == NMT_REGION_ALLOCATOR)
        add_totals(&snapshot->allocator_reserved_bytes, &snapshot->allocator_committed_bytes,
                   &(int64_t){0}, &total->totals);
}

void nmt_read_region_totals(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    NMT_EACH (space, reading->regions.spaces) {
        const char *name = nmt_snapshot_text(snapshot, nmt_reading_text(reading, space->name));
        nmt_snapshot_push(snapshot, spaces, (struct nmt_space_row){.name = name});
    }
    NMT_EACH (total, reading->regions.totals) {
        if (total->stack == NMT_NO_STACK)
            add_category_total(reading, total);
    }
}

static int open_pagemap(const struct nmt_reading *reading)
{
    if (!nmt_reading_may_probe(reading, reading->regions.stacks.count))
        return -1;
    return nmt_proc_open_pagemap(reading->request->live_pid);
}

void nmt_read_thread_stacks(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    int pagemap = open_pagemap(reading);
    snapshot->has_touched_bytes = pagemap >= 0;
    NMT_EACH (stack, reading->regions.stacks) {
        struct nmt_thread_stacks row = {.category = nmt_reading_category(reading, stack->category),
                                        .stack = nmt_reading_site(reading, stack->stack).stack,
                                        .threads = 1};
        if (stack->form != NMT_STACK_LABEL) {
            row.reserved_bytes = nmt_clamp(stack->bytes);
            row.touched_bytes =
                pagemap >= 0 ? nmt_clamp(nmt_stack_touched_bytes(pagemap, stack)) : 0;
        }
        snapshot->stack_threads++;
        snapshot->stack_reserved_bytes += row.reserved_bytes;
        snapshot->stack_touched_bytes += row.touched_bytes;
        if (snapshot->has_detail)
            nmt_snapshot_add_thread_stacks(snapshot, &row);
    }
    if (pagemap >= 0)
        close(pagemap);
}

void nmt_read_region_sites(struct nmt_reading *reading)
{
    NMT_EACH (total, reading->regions.totals) {
        if (total->stack < NMT_FIRST_SITE || !counts_in_categories(total) ||
            (total->totals.reserved_bytes == 0 && total->totals.peak_committed_bytes == 0))
            continue;
        struct nmt_site site = nmt_reading_site(reading, total->stack);
        site.category = nmt_reading_category(reading, total->category);
        add_totals(&site.values[NMT_METRIC_RESERVED], &site.values[NMT_METRIC_COMMITTED],
                   &site.peak_committed_bytes, &total->totals);
        nmt_snapshot_add_site(reading->snapshot, &site);
    }
}

void nmt_read_address_map(struct nmt_reading *reading)
{
    struct nmt_snapshot *snapshot = reading->snapshot;
    NMT_EACH (copy, reading->regions.regions) {
        const nmt_region *region = &copy->region;
        struct nmt_region_row row = {
            .base = region->base,
            .bytes = region->bytes,
            .space = space_row(reading, copy->space),
            .category = nmt_reading_category(reading, region->category),
            .reserve_stack = nmt_reading_site(reading, region->reserved_by).stack,
            .commit_stack = nmt_reading_site(reading, region->committed_by).stack,
            .use = region->use,
            .committed = region->committed_by != NMT_NO_TICKET,
            .is_inherited = nmt_reading_is_inherited(reading, region->reserved_by),
            .is_commit_inherited = region->committed_by != NMT_NO_TICKET &&
                                   nmt_reading_is_inherited(reading, region->committed_by),
        };
        if (row.space != NMT_NO_ROW && row.use <= NMT_REGION_THREAD_STACK)
            nmt_snapshot_push(snapshot, regions, row);
    }
    if (reading->request->live_pid != 0)
        nmt_find_shared_ranges(snapshot, reading->request->live_pid);
    if (reading->regions.is_incomplete)
        nmt_snapshot_warn(snapshot, "Part of the address map could not be read.");
    else if (reading->regions.is_stitched)
        nmt_snapshot_warn(snapshot, "Regions changed too quickly to be read at one instant; the "
                                    "address map joins several moments.");
}
