#include "report/ledger/source.h"

#include <stdlib.h>
#include <string.h>

void *nmt_source_copy(const struct nmt_ledger_source *source, unsigned table, size_t record_bytes,
                      size_t *count, uint32_t *first)
{
    const size_t alignment = _Alignof(struct nmt_thread_record);
    struct nmt_ledger_table entry;
    *count = *first = 0;
    if (!nmt_source_read(source, NMT_TABLE_HEADER,
                         offsetof(struct nmt_ledger_header, tables) + table * sizeof entry, &entry,
                         sizeof entry))
        return NULL;
    uint32_t end = NMT_MIN(nmt_load(&entry.used_bytes), NMT_TABLE_MAX_BYTES);
    uint32_t start = NMT_MIN(entry.first_byte, end);
    size_t bytes = NMT_MIN(end - start, source->most_bytes);
    char *copy = aligned_alloc(alignment, NMT_ROUND_UP(bytes + 1, alignment));
    if (copy == NULL || !nmt_source_read(source, table, start, copy, bytes)) {
        free(copy);
        return NULL;
    }
    copy[bytes] = '\0';
    *count = bytes / record_bytes;
    *first = (uint32_t)(start / record_bytes);
    return copy;
}

void *nmt_source_copy_marked(const struct nmt_ledger_source *source, unsigned table,
                             size_t record_bytes, size_t mark_offset, size_t *count,
                             uint32_t *first)
{
    size_t earlier_count;
    char *earlier = nmt_source_copy(source, table, record_bytes, &earlier_count, first);
    *count = 0;
    if (earlier == NULL || earlier_count == 0)
        return earlier;
    char *copy = nmt_source_copy(source, table, record_bytes, count, first);
    *count = NMT_MIN(*count, earlier_count);
    for (size_t at = mark_offset; at < *count * record_bytes; at += record_bytes)
        if (memcmp(copy + at, earlier + at, sizeof(uint32_t)) != 0)
            memset(copy + at, 0, sizeof(uint32_t));
    free(earlier);
    return copy;
}
