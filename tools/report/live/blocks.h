/* The live blocks of a running process, read from the block tables in its memory: the heap's, and
 * those of pools whose memory nothing else counts.
 *
 * The process runs on. Each block that is live throughout is seen once; one that comes or goes
 * meanwhile may be missed, have a wrong size, or overlap another. A damaged table gives any values.
 * The reader holds one piece of each tier at a time, whatever the size of the heap. */
#ifndef NMT_REPORT_LIVE_BLOCKS_H
#define NMT_REPORT_LIVE_BLOCKS_H

#include "report/error.h"
#include "report/live/pages.h"
#include "report/snapshot.h"

struct nmt_live_block {
    uint64_t address, bytes;
    /* For nmt_snapshot_origin(). NMT_NO_TICKET if it is unknown, as for a transient's block while
     * over four million stubs are in use. */
    nmt_ticket ticket;
};

struct nmt_block_reader;

enum nmt_block_choice { NMT_BLOCKS_OF_HEAP, NMT_BLOCKS_OF_HEAP_AND_POOLS };

/* header_address is as in a snapshot. pages must outlast the reader. NULL on failure. */
struct nmt_block_reader *nmt_block_reader_open(uint64_t header_address,
                                               enum nmt_block_choice choice,
                                               struct nmt_pages *pages, struct nmt_error *error);
void nmt_block_reader_close(struct nmt_block_reader *reader);

/* Stores the next blocks by address, and returns how many; 0 after the last. */
size_t nmt_block_reader_take(struct nmt_block_reader *reader, struct nmt_live_block *blocks,
                             size_t most);

static inline bool nmt_block_reader_next(struct nmt_block_reader *reader,
                                         struct nmt_live_block *block)
{
    return nmt_block_reader_take(reader, block, 1) == 1;
}

const struct nmt_ledger_header *nmt_block_reader_header(const struct nmt_block_reader *reader);

/* False if blocks were missed so far: their table is swapped out, or the process has gone. */
bool nmt_block_reader_is_complete(const struct nmt_block_reader *reader);

#endif
