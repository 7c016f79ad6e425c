/* Where the bytes of a ledger's tables come from: a file, another process, or this one. */
#ifndef NMT_REPORT_LEDGER_SOURCE_H
#define NMT_REPORT_LEDGER_SOURCE_H

#include "ledger/storage.h"

struct nmt_ledger_source {
    /* What the table does not have reads as zeros. False, with errno set, if the source fails. */
    bool (*read)(void *context, unsigned table, uint32_t offset, void *out, size_t bytes);
    void *context;
};

/* Every read goes through here. The rules in layout.h rest on each read seeing memory that is no
 * older than the last one saw, which a weakly ordered CPU does not promise by itself. The fence
 * pairs with the writers' releases. */
static inline bool nmt_source_read(const struct nmt_ledger_source *source, unsigned table,
                                   uint32_t offset, void *out, size_t bytes)
{
    nmt_fence();
    return source->read(source->context, table, offset, out, bytes);
}

/* The part of a table that is in use now. It is empty if the source fails. */
struct nmt_table_bounds {
    uint32_t first, end;
};

static inline bool nmt_source_bounds(const struct nmt_ledger_source *source, unsigned table,
                                     struct nmt_table_bounds *bounds)
{
    struct nmt_ledger_table entry;
    uint32_t offset = offsetof(struct nmt_ledger_header, tables) + table * sizeof entry;
    bool is_read = nmt_source_read(source, NMT_TABLE_HEADER, offset, &entry, sizeof entry);
    bounds->end = is_read ? NMT_MIN(nmt_load(&entry.used_bytes), NMT_TABLE_MAX_BYTES) : 0;
    bounds->first = is_read ? NMT_MIN(entry.first_byte, bounds->end) : 0;
    return is_read;
}

#endif
