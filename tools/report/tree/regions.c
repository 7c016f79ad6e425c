#include "report/tree/regions.h"

#include "base/compiler.h"

enum state { RESERVED, COMMITTED };

struct counting {
    struct nmt_counted_regions *counted;
    struct nmt_snapshot *member;
    bool counts_inherited;
    size_t next_shared; /* the first range that the regions have not passed */
};

void nmt_counted_regions_begin_family(struct nmt_counted_regions *counted)
{
    counted->family.all.count = counted->family.settled = 0;
}

void nmt_counted_regions_free(struct nmt_counted_regions *counted)
{
    free(counted->family.all.at);
    free(counted->shared.all.at);
}

/* Siblings map the same addresses, so a region of a process's own always counts. */
static uint64_t repeated_in_family(struct counting *counting, const struct nmt_region_row *region,
                                   enum state state)
{
    const uint64_t space = nmt_hash_text(counting->member->spaces.at[region->space].name);
    const uint64_t bytes = nmt_range_set_claim(
        &counting->counted->family,
        (struct nmt_keyed_range){space + state, region->base, region->base + region->bytes});
    if (!(state == COMMITTED ? region->is_commit_inherited : region->is_inherited))
        return 0;
    return counting->counts_inherited ? bytes : region->bytes;
}

static uint64_t repeated_in_shared(struct counting *counting, const struct nmt_region_row *region,
                                   enum state state)
{
    const struct nmt_shared_range *ranges = counting->member->shared_ranges.at;
    const size_t count = region->space == 0 ? counting->member->shared_ranges.count : 0;
    const uint64_t end = region->base + region->bytes;
    uint64_t bytes = 0;
    for (size_t i = counting->next_shared; i < count && ranges[i].base < end; i++) {
        const struct nmt_shared_range *range = &ranges[i];
        const uint64_t range_end = range->base + range->bytes, shift = range->offset - range->base;
        if (range_end <= region->base)
            counting->next_shared = i + 1;
        else
            bytes += nmt_range_set_claim(
                &counting->counted->shared,
                (struct nmt_keyed_range){range->object + state,
                                         NMT_MAX(range->base, region->base) + shift,
                                         NMT_MIN(range_end, end) + shift});
    }
    return bytes;
}

static int64_t repeated_bytes(struct counting *counting, const struct nmt_region_row *region,
                              enum state state)
{
    const uint64_t in_family = repeated_in_family(counting, region, state);
    const uint64_t in_shared = repeated_in_shared(counting, region, state);
    return (int64_t)NMT_MAX(in_family, in_shared);
}

struct repeat {
    int64_t reserved_bytes, committed_bytes;
};

/* The totals and the regions of a process that runs are of different instants. */
static void reduce(int64_t *figure, int64_t bytes)
{
    *figure = NMT_MAX(*figure - bytes, 0);
}

static void take_from(int64_t values[NMT_METRICS], int64_t *peak, struct repeat repeat)
{
    reduce(&values[NMT_METRIC_RESERVED], repeat.reserved_bytes);
    reduce(&values[NMT_METRIC_COMMITTED], repeat.committed_bytes);
    reduce(peak, repeat.committed_bytes);
}

/* A region does not say how its stack ends, and a transient's is in a site of a named ancestor. */
static struct nmt_site *site_of(struct nmt_snapshot *member, const struct nmt_region_row *region)
{
    struct nmt_site_key key = {.category = region->category, .stack = region->reserve_stack};
    for (;; key.category = member->categories.at[key.category].parent) {
        for (key.end = NMT_STACK_WHOLE; key.end <= NMT_STACK_UNREADABLE; key.end++) {
            const uint32_t row = nmt_snapshot_find_site(member, key);
            if (row != NMT_NO_ROW && member->sites.at[row].values[NMT_METRIC_RESERVED] > 0)
                return &member->sites.at[row];
        }
        if (key.category == NMT_ALL)
            return NULL;
    }
}

static void take_out(struct nmt_snapshot *member, const struct nmt_region_row *region,
                     struct repeat repeat)
{
    if (region->use == NMT_REGION_ALLOCATOR) {
        reduce(&member->allocator_reserved_bytes, repeat.reserved_bytes);
        reduce(&member->allocator_committed_bytes, repeat.committed_bytes);
        return;
    }
    struct nmt_space_row *space = &member->spaces.at[region->space];
    reduce(&space->reserved_bytes, repeat.reserved_bytes);
    reduce(&space->committed_bytes, repeat.committed_bytes);
    reduce(&space->peak_committed_bytes, repeat.committed_bytes);
    if (region->space != 0)
        return;
    struct nmt_site *site = site_of(member, region);
    if (site != NULL)
        take_from(site->values, &site->peak_committed_bytes, repeat);
    for (uint32_t row = region->category;; row = member->categories.at[row].parent) {
        struct nmt_category_row *category = &member->categories.at[row];
        take_from(category->values, &category->peak_committed_bytes, repeat);
        if (row == NMT_ALL)
            return;
    }
}

void nmt_count_regions_once(struct nmt_counted_regions *counted, struct nmt_snapshot *member,
                            bool counts_inherited)
{
    struct counting counting = {counted, member, counts_inherited, 0};
    NMT_EACH (region, member->regions) {
        if (region->use == NMT_REGION_THREAD_STACK)
            continue;
        const struct repeat repeat = {
            repeated_bytes(&counting, region, RESERVED),
            region->committed ? repeated_bytes(&counting, region, COMMITTED) : 0};
        if (repeat.reserved_bytes != 0 || repeat.committed_bytes != 0)
            take_out(member, region, repeat);
    }
    nmt_range_set_settle(&counted->family);
    nmt_range_set_settle(&counted->shared);
    member->out_of_memory |= counted->family.out_of_memory || counted->shared.out_of_memory;
}
