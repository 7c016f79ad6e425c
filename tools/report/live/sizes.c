#include "report/live/sizes.h"

#include "report/live/blocks.h"
#include "report/proc.h"
#include "report/sizes.h"

static bool has_key(const struct nmt_size_row *row, struct nmt_size_row key)
{
    return row->site == key.site && row->range == key.range &&
           row->is_inherited == key.is_inherited;
}

/* NULL if there is no memory. */
static struct nmt_size_row *row_for(struct nmt_snapshot *snapshot, struct nmt_row_index *index,
                                    struct nmt_size_row key)
{
    const uint64_t hash = nmt_hash_word(0, (uint64_t)key.site * NMT_SIZE_RANGES + key.range);
    NMT_EACH_MATCH (row, index, hash) {
        if (has_key(&snapshot->sizes.at[row], key))
            return &snapshot->sizes.at[row];
    }
    nmt_snapshot_push(snapshot, sizes, key);
    const size_t last = snapshot->sizes.count - 1;
    snapshot->out_of_memory = snapshot->out_of_memory || !nmt_row_index_add(index, hash, last);
    return snapshot->out_of_memory ? NULL : &snapshot->sizes.at[last];
}

/* A block with no stack has the ticket of a named category, even if it is counted in a site of a
 * transient. So an empty row keeps each such site from counting again, and one whose named category
 * has no site goes to the root's. Returns that. */
static uint32_t prepare_stackless(struct nmt_snapshot *snapshot, struct nmt_row_index *index)
{
    uint32_t root = NMT_NO_ROW;
    for (uint32_t site = 0; site < snapshot->sites.count; site++) {
        if (snapshot->sites.at[site].stack == NMT_EMPTY_STACK) {
            row_for(snapshot, index, (struct nmt_size_row){.site = site});
            root = nmt_snapshot_add_site(snapshot, &(struct nmt_site){0});
        }
    }
    return root;
}

static void count_blocks(struct nmt_snapshot *snapshot, struct nmt_block_reader *reader)
{
    const struct nmt_ledger_header *header = nmt_block_reader_header(reader);
    struct nmt_row_index index = {0};
    const uint32_t root = prepare_stackless(snapshot, &index);
    struct nmt_size_row *row = NULL;
    for (struct nmt_live_block block;
         !snapshot->out_of_memory && nmt_block_reader_next(reader, &block);) {
        uint32_t site = nmt_snapshot_origin(snapshot, block.ticket).site;
        if (site == NMT_NO_ROW && block.ticket < NMT_FIRST_SITE)
            site = root;
        if (site == NMT_NO_ROW) /* it is newer than the snapshot */
            continue;
        const struct nmt_size_row key = {site, nmt_size_range(block.bytes),
                                         .is_inherited =
                                             nmt_ticket_is_inherited(header, block.ticket)};
        if (row == NULL || !has_key(row, key))
            row = row_for(snapshot, &index, key);
        if (row != NULL) {
            row->live_bytes += (int64_t)block.bytes;
            row->live_blocks++;
        }
    }
    free(index.slots);
}

/* Samples have their sizes from the ledger. */
void nmt_count_live_sizes(struct nmt_snapshot *snapshot, pid_t pid)
{
    struct nmt_pages pages;
    if (pid == 0 || snapshot->has_sizes || snapshot->process.sample_bytes != 0 ||
        !nmt_pages_open(&pages, nmt_proc_live_thread(pid)))
        return;
    struct nmt_block_reader *reader = nmt_block_reader_open(
        snapshot->header_address, NMT_BLOCKS_OF_HEAP_AND_POOLS, &pages, &(struct nmt_error){0});
    if (reader != NULL)
        count_blocks(snapshot, reader);
    snapshot->has_sizes =
        reader != NULL && nmt_block_reader_is_complete(reader) && !snapshot->out_of_memory;
    if (snapshot->has_sizes)
        nmt_sizes_compact(snapshot);
    else
        snapshot->sizes.count = 0;
    snapshot->out_of_memory = false; /* the rest of it is whole */
    nmt_block_reader_close(reader);
    nmt_pages_close(&pages);
}
