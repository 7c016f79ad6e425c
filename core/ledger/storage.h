/* Where the bytes of a table lie: in the process's memory, and in its ledger file. */
#ifndef NMT_LEDGER_STORAGE_H
#define NMT_LEDGER_STORAGE_H

#include "ledger/layout.h"

#define NMT_TABLE_MAX_BYTES (1u << 30)

/* In memory a table is a short head and then segments. Most tables never outgrow the head, and all
 * heads lie together, so that a process starts with little address space. The header is the first
 * head, and begins a mapping of its own after a single page. */
#define NMT_SEGMENT_BYTES (256u << 10)
#define NMT_HEAD_BYTES    NMT_MAX(16u << 10, NMT_OS_MAX_PAGE_BYTES)

/* That page begins with the generation (thread/process.h), which is 0 in a child until nmt starts
 * there. A tool that has changed the level counts that in the two bytes at this offset of it. The
 * process adds only to the bytes below, so a race loses neither change. */
#define NMT_OUTSIDE_CHANGES_OFFSET 4

/* The directory has a row for the heads and one for each further segment, with a word for each
 * table: what to add to an offset to get its address, or 0. */
#define NMT_DIRECTORY_ROWS (NMT_TABLE_MAX_BYTES / NMT_SEGMENT_BYTES + 1)
#define NMT_DIRECTORY_COLUMNS                                                                      \
    16 /* a power of two, so that finding a record takes no multiplication */

NMT_INLINE uint32_t nmt_directory_row(uint32_t offset)
{
    return (offset + NMT_SEGMENT_BYTES - NMT_HEAD_BYTES) / NMT_SEGMENT_BYTES;
}

/* The end of the head or segment that holds offset. */
NMT_INLINE uint32_t nmt_segment_end(uint32_t offset)
{
    return nmt_directory_row(offset) * NMT_SEGMENT_BYTES + NMT_HEAD_BYTES;
}

/* The file begins with NMT_HEAD_BYTES for the header and a log of extents. The extents follow, in
 * the order of the log and with no gaps. An entry of 0 ends the log. */
struct nmt_file_extent {
    uint32_t table, offset, bytes;
};

/* From the top: the table, the offset and the length, the last two in units of 4 KiB. */
typedef uint32_t nmt_extent_entry;

#define NMT_EXTENT_LOG_OFFSET 1024
#define NMT_MAX_EXTENTS       ((NMT_HEAD_BYTES - NMT_EXTENT_LOG_OFFSET) / sizeof(nmt_extent_entry))
_Static_assert(sizeof(struct nmt_ledger_header) <= NMT_EXTENT_LOG_OFFSET, "the log follows it");

static inline nmt_extent_entry nmt_extent_pack(struct nmt_file_extent extent)
{
    return extent.table << 28 | extent.offset / 4096 << 8 | extent.bytes / 4096;
}

static inline struct nmt_file_extent nmt_extent_unpack(nmt_extent_entry entry)
{
    return (struct nmt_file_extent){entry >> 28, (entry >> 8) % (1 << 20) * 4096,
                                    entry % 256 * 4096};
}

#endif
