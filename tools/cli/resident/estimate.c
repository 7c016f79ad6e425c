#include "resident/estimate.h"

#include "base/compiler.h"
#include "report/files.h"

enum { GLIBC_MMAP_THRESHOLD = 128 << 10 }; /* smaller blocks never get a mapping of their own */

/* The live bytes that glibc may have put into mappings of their own. */
static int64_t bytes_in_large_blocks(const struct nmt_snapshot *snapshot)
{
    const char *allocator = basename(snapshot->process.allocator);
    if (*allocator != '\0' && !nmt_has_prefix(allocator, "libc.so"))
        return 0;
    int64_t bytes = 0;
    NMT_EACH (site, snapshot->sites) {
        int64_t live = site->values[NMT_METRIC_LIVE_BYTES];
        if (site->stack == NMT_EMPTY_STACK ||
            live / GLIBC_MMAP_THRESHOLD >= site->values[NMT_METRIC_LIVE_BLOCKS])
            bytes += live;
    }
    return snapshot->sites.count > 0
               ? bytes
               : snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BYTES];
}

/* Takes up to so many bytes out of one owner's pieces, and returns how many they had. */
static int64_t take_from(struct cli_survey *survey, enum cli_owner owner, int64_t bytes)
{
    int64_t taken = 0;
    NMT_EACH (piece, survey->pieces) {
        if (piece->owner != owner)
            continue;
        const int64_t part = NMT_MIN(piece->resident_bytes, bytes - taken);
        piece->resident_bytes -= part;
        taken += part;
    }
    return taken;
}

/* Large blocks come first: untouched ones are common, and would otherwise hide as much free memory
 * in the allocator's own mappings. */
int64_t cli_estimate_live_heap(struct cli_survey *survey)
{
    int64_t writable[CLI_OWNERS] = {0}, resident[CLI_OWNERS] = {0};
    NMT_EACH (piece, survey->pieces) {
        resident[piece->owner] += piece->resident_bytes;
        if (nmt_mapping_allows(piece->mapping, 'w'))
            writable[piece->owner] += (int64_t)(piece->end - piece->start);
    }
    const int64_t live = survey->snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BYTES];
    const int64_t large = bytes_in_large_blocks(survey->snapshot);
    const int64_t unknown = writable[CLI_OWNER_UNKNOWN];
    int64_t outside = NMT_MAX(large, live - writable[CLI_OWNER_ALLOCATOR]);
    outside = NMT_MAX(NMT_MIN(NMT_MIN(outside, live), unknown), 0);
    /* What the blocks leave of the unknown mappings is taken to be as resident as they are. */
    const double density = unknown > 0 ? (double)resident[CLI_OWNER_UNKNOWN] / (double)unknown : 0;
    return take_from(survey, CLI_OWNER_UNKNOWN, (int64_t)((double)outside * density)) +
           take_from(survey, CLI_OWNER_ALLOCATOR, live - outside);
}
