/* Reads tables from a ledger file, by its log of extents. */
#ifndef NMT_REPORT_LEDGER_EXTENTS_H
#define NMT_REPORT_LEDGER_EXTENTS_H

#include "report/collections.h"
#include "report/ledger/source.h"

struct nmt_placed_extent {
    uint32_t offset, bytes; /* in its table */
    uint64_t file_offset;
};

/* Set fd, and zero the rest. */
struct nmt_file_reader {
    int fd;
    uint32_t extent_count;
    uint64_t extent_bytes; /* of all those */
    NMT_ARRAY(struct nmt_placed_extent) tables[NMT_LEDGER_TABLES];
};

struct nmt_ledger_source nmt_file_source(struct nmt_file_reader *reader);
/* Leaves fd open. */
void nmt_file_reader_free(struct nmt_file_reader *reader);

#endif
