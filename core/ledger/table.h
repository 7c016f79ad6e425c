/* The ledger's tables inside the process: append-only, lock-free, and never moved. A table grows by
 * segments of private memory. */
#ifndef NMT_LEDGER_TABLE_H
#define NMT_LEDGER_TABLE_H

#include "ledger/storage.h"

#include <nmt/base.h>

#define NMT_TABLE_FULL UINT32_MAX
/* The most room that is mapped before it is needed, for a process that reaches its address-space
 * limit. */
#define NMT_SPARE_BYTES (64u << 10)

/* These grow in the same way, but have no mirror. */
enum nmt_private_table {
    NMT_TABLE_PRIVATE = NMT_LEDGER_TABLES, /* small records of all kinds; offset 0 is none */
    NMT_TABLE_SHARDS,                      /* a pointer to each shard */
    NMT_TABLES,
};

_Static_assert(NMT_TABLES <= NMT_DIRECTORY_COLUMNS, "a row has a segment of each table");

/* A span is a segment's worth of memory, and room for its mirror. */
#define NMT_MIRROR_DISTANCE ((ptrdiff_t)(NMT_OS_WINDOW_DISTANCE ?: NMT_SEGMENT_BYTES))
#define NMT_SPAN_BYTES      (2 * NMT_SEGMENT_BYTES)
#define NMT_HEADS_PER_SPAN  (NMT_SEGMENT_BYTES / NMT_HEAD_BYTES)
#define NMT_HEAD_SPANS      (NMT_DIRECTORY_COLUMNS / NMT_HEADS_PER_SPAN)

extern NMT_HIDDEN _Atomic uintptr_t nmt_directory[NMT_DIRECTORY_ROWS][NMT_DIRECTORY_COLUMNS];

/* Commits what nmt_tables_start() needs of NMT_HEAD_SPANS of reserved memory. */
bool nmt_tables_prepare(char *spans);
/* Lays the heads out there, and makes the header. Before any other
 * call; repeating it does no harm. */
void nmt_tables_start(char *spans);

/* While no other thread runs and there is no mirror: lets the tables of stacks begin afresh, in new
 * segments. Their old records stay where they are, but are no longer part of the ledger. */
bool nmt_tables_restart_stacks(void);

/* Takes zeroed bytes (at most a segment) at a multiple of alignment, a power of two. Returns their
 * offset, or NMT_TABLE_FULL. The first call on a table returns 0. */
uint32_t nmt_table_append(unsigned table, uint32_t bytes, uint32_t alignment);

/* Records that one writer has taken from a table and not used yet, as offsets. */
struct nmt_batch {
    uint32_t next, end;
};

/* Returns an offset, or NMT_TABLE_FULL. Takes batch_bytes from the table when it needs more. */
uint32_t nmt_batch_take(struct nmt_batch *batch, unsigned table, uint32_t bytes,
                        uint32_t batch_bytes);

/* Every offset below this may be passed to nmt_table_at(). */
uint32_t nmt_table_used_bytes(unsigned table);

NMT_INLINE void *nmt_table_at(unsigned table, uint32_t offset)
{
    /* Acquire, pairs with the CAS in add_segment(). */
    return (void *)(atomic_load_explicit(&nmt_directory[nmt_directory_row(offset)][table],
                                         memory_order_acquire) +
                    offset);
}

/* These two take an offset below NMT_TABLE_MAX_BYTES. */
NMT_INLINE bool nmt_table_has_segment(unsigned table, uint32_t offset)
{
    return nmt_load(&nmt_directory[nmt_directory_row(offset)][table]) != 0;
}

/* Whether it can be read, in use or not. */
NMT_INLINE bool nmt_table_reaches(unsigned table, uint32_t offset)
{
    return NMT_OS_CHARGES_COMMITS ? offset < nmt_table_used_bytes(table)
                                  : nmt_table_has_segment(table, offset);
}

/* The record numbered index in a table of records whose size is a power of two. */
#define NMT_RECORD(table, type, index)                                                             \
    ((type *)nmt_table_at(table, (index) * (uint32_t)sizeof(type)))

static inline struct nmt_ledger_header *nmt_header(void)
{
    return nmt_table_at(NMT_TABLE_HEADER, 0);
}

/* The offset of the first record that is part of the ledger. */
static inline uint32_t nmt_table_first_byte(unsigned table)
{
    return nmt_header()->tables[table].first_byte;
}

#define NMT_EACH_RECORD(type, record, table)                                                       \
    for (uint32_t at_ = nmt_table_first_byte(table); at_ < nmt_table_used_bytes(table);            \
         at_ += sizeof(type))                                                                      \
        for (__typeof__(type) *record = nmt_table_at(table, at_); record != NULL; record = NULL)

/* Stores text, which needs no NUL. Returns its offset, or 0 if there is no room. */
uint32_t nmt_text_add(const char *text, size_t length);

/* Copies part of a table, which reads as zeros past its end. */
void nmt_table_read(unsigned table, uint32_t offset, void *out, size_t bytes);

#endif
