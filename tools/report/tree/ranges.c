#include "report/tree/ranges.h"

#include "base/compiler.h"

/* The first settled range that is not wholly before this one. */
static size_t first_reaching(const struct nmt_range_set *set, struct nmt_keyed_range range)
{
    size_t low = 0;
    for (size_t high = set->settled; low < high;) {
        const size_t middle = (low + high) / 2;
        const struct nmt_keyed_range *known = &set->all.at[middle];
        if (known->key < range.key || (known->key == range.key && known->end <= range.start))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t nmt_range_set_claim(struct nmt_range_set *set, struct nmt_keyed_range range)
{
    uint64_t bytes = 0;
    if (range.start >= range.end)
        return 0;
    for (size_t i = first_reaching(set, range); i < set->settled; i++) {
        const struct nmt_keyed_range *known = &set->all.at[i];
        if (known->key != range.key || known->start >= range.end)
            break;
        bytes += NMT_MIN(known->end, range.end) - NMT_MAX(known->start, range.start);
    }
    if (bytes < range.end - range.start)
        set->out_of_memory |= !nmt_array_push(&set->all, range);
    return bytes;
}

static int compare_ranges(const void *a, const void *b)
{
    const struct nmt_keyed_range *one = a, *other = b;
    return NMT_ORDER(one->key, other->key) ?: NMT_ORDER(one->start, other->start);
}

void nmt_range_set_settle(struct nmt_range_set *set)
{
    if (set->settled == set->all.count)
        return;
    nmt_array_sort(&set->all, compare_ranges);
    struct nmt_keyed_range *last = set->all.at;
    NMT_EACH (range, set->all) {
        if (range->key == last->key && range->start <= last->end)
            last->end = NMT_MAX(last->end, range->end);
        else
            *++last = *range;
    }
    set->settled = set->all.count = (size_t)(last - set->all.at) + 1;
}
