#include "report/ledger/source.h"

#include <stdlib.h>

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
