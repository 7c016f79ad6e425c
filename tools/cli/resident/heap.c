#include "resident/heap.h"

#include "base/compiler.h"
#include "report/live/blocks.h"
#include "resident/estimate.h"

#include <unistd.h>

/* A page is nearly empty if its blocks fill at most a quarter of it. Each counts with what an
 * allocator adds to it, or a page that is packed with tiny blocks would pass. */
enum { NEARLY_EMPTY_SHARE = 4, BLOCK_OVERHEAD_BYTES = 16 };

/* Blocks and runs both come by address, so one page at a time is open. */
struct overlay {
    struct cli_survey *survey;
    struct cli_heap heap;
    uint64_t page_bytes;
    const struct cli_run *run, *end_of_runs;
    uint64_t laid_end;       /* of the last block */
    uint64_t resident_bytes; /* of the blocks, whatever their pages weigh */

    uint64_t page_end, live_bytes;
    struct cli_piece *piece;
    double weight;
    size_t blocks, most_blocks; /* the second, of a nearly empty page */
    nmt_ticket *tickets;        /* of the first so many */
};

/* Its blocks share the blame equally: the smallest keeps the page as surely as the largest. */
static void blame_blocks(struct overlay *overlay, int64_t free_bytes)
{
    const double share = (double)free_bytes / (double)overlay->blocks;
    for (size_t i = 0; i < overlay->blocks; i++) {
        const struct nmt_origin origin =
            nmt_snapshot_origin(overlay->survey->snapshot, overlay->tickets[i]);
        if (origin.site != NMT_NO_ROW)
            overlay->heap.pinned_by_site[origin.site] += share * origin.weight;
    }
}

static void close_page(struct overlay *overlay)
{
    if (overlay->blocks == 0)
        return;
    const int64_t page_bytes = (int64_t)((double)overlay->page_bytes * overlay->weight);
    const int64_t live_bytes = (int64_t)((double)overlay->live_bytes * overlay->weight);
    const int64_t free_bytes = page_bytes - live_bytes;
    overlay->piece->resident_bytes -= page_bytes;
    overlay->heap.live_bytes += live_bytes;
    overlay->resident_bytes += overlay->live_bytes;
    if (overlay->live_bytes + overlay->blocks * BLOCK_OVERHEAD_BYTES <=
        overlay->page_bytes / NEARLY_EMPTY_SHARE) {
        overlay->heap.pinned_bytes += free_bytes;
        blame_blocks(overlay, free_bytes);
    } else {
        overlay->heap.slack_bytes += free_bytes;
    }
    overlay->live_bytes = overlay->blocks = 0;
}

/* Opens the first resident page with a byte from *at to before end, and moves *at into it. */
static bool open_page(struct overlay *overlay, uint64_t *at, uint64_t end)
{
    while (overlay->run < overlay->end_of_runs && overlay->run->end <= *at)
        overlay->run++;
    if (overlay->run == overlay->end_of_runs || overlay->run->start >= end)
        return false;
    close_page(overlay);
    *at = NMT_MAX(*at, overlay->run->start);
    overlay->page_end = NMT_ROUND_UP(*at + 1, overlay->page_bytes);
    overlay->piece = &overlay->survey->pieces.at[overlay->run->piece];
    overlay->weight = overlay->run->weight;
    return true;
}

/* Returns its bytes, less any that an earlier block has claimed. */
static uint64_t lay_block(struct overlay *overlay, struct nmt_live_block block)
{
    const uint64_t start = NMT_MAX(block.address, overlay->laid_end);
    const uint64_t end = block.address + block.bytes;
    if (end < start)
        return 0;
    overlay->laid_end = end;
    const uint64_t reach = NMT_MAX(end, start + 1); /* a block of no bytes keeps a page too */
    for (uint64_t at = start; at < reach; at = overlay->page_end) {
        if (at >= overlay->page_end && !open_page(overlay, &at, reach))
            break;
        overlay->live_bytes += NMT_MIN(end, overlay->page_end) - at;
        if (overlay->blocks < overlay->most_blocks)
            overlay->tickets[overlay->blocks] = block.ticket;
        overlay->blocks++;
    }
    return end - start;
}

static struct cli_heap measure(struct cli_survey *survey, struct nmt_block_reader *reader)
{
    struct nmt_page *page = &survey->page;
    struct overlay overlay = {survey, .heap.is_measured = true,
                              .page_bytes = (uint64_t)getpagesize(), .run = survey->runs.at,
                              .end_of_runs = survey->runs.at + survey->runs.count};
    overlay.most_blocks = overlay.page_bytes / NEARLY_EMPTY_SHARE / BLOCK_OVERHEAD_BYTES;
    overlay.tickets = nmt_page_zeroed(page, overlay.most_blocks, sizeof *overlay.tickets);
    overlay.heap.pinned_by_site =
        nmt_page_zeroed(page, survey->snapshot->sites.count, sizeof(double));
    if (page->out_of_memory)
        cli_fail("not enough memory to read the blocks");
    uint64_t bytes = 0;
    for (struct nmt_live_block block; nmt_block_reader_next(reader, &block);)
        bytes += lay_block(&overlay, block);
    close_page(&overlay);
    overlay.heap.absent_bytes = (int64_t)(bytes - overlay.resident_bytes);
    overlay.heap.placed_bytes = (int64_t)bytes;
    return overlay.heap;
}

struct cli_heap cli_take_out_heap(struct cli_survey *survey)
{
    struct nmt_snapshot *snapshot = survey->snapshot;
    const int64_t counted = snapshot->categories.at[NMT_ALL].values[NMT_METRIC_LIVE_BYTES];
    struct nmt_error error;
    struct nmt_block_reader *reader = nmt_block_reader_open(
        snapshot->header_address, NMT_BLOCKS_OF_HEAP_AND_POOLS, &survey->pages, &error);
    if (reader == NULL) {
        nmt_snapshot_warn(snapshot,
                          "The live heap is an estimate, which takes untouched blocks to be "
                          "resident: %s.",
                          error.text);
        const int64_t resident = cli_estimate_live_heap(survey);
        return (struct cli_heap){.live_bytes = resident, .absent_bytes = counted - resident};
    }
    const struct cli_heap heap = measure(survey, reader);
    const int64_t unplaced = counted - heap.placed_bytes;
    if (unplaced > NMT_MAX(counted / 50, 1 << 20))
        nmt_snapshot_warn(snapshot, "%s of the heap is not counted as live here: %s.",
                          nmt_page_bytes(&survey->page, unplaced).text,
                          nmt_block_reader_is_complete(reader)
                              ? "it was freed during the reading, or charged without an address"
                              : "nmt's table of those blocks is swapped out, or cannot be read");
    nmt_block_reader_close(reader);
    return heap;
}
