/* T1: a table's segments exist in order, and used_bytes never reaches past them.
 * T2: used_bytes passes an offset only once its mirror is in place, or never will be.
 * T3: the pages below used_bytes are committed, and their mirror can be written. */
#include "ledger/table.h"

#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"

#include <string.h>

_Atomic uintptr_t nmt_directory[NMT_DIRECTORY_ROWS][NMT_DIRECTORY_COLUMNS];

static _Atomic uint32_t private_used_bytes[NMT_TABLES - NMT_LEDGER_TABLES];

static _Atomic uint32_t *used_bytes_of(unsigned table)
{
    if (table < NMT_LEDGER_TABLES)
        return &nmt_header()->tables[table].used_bytes;
    return &private_used_bytes[table - NMT_LEDGER_TABLES];
}

static char *head_of(char *spans, unsigned table)
{
    return spans + table / NMT_HEADS_PER_SPAN * NMT_SPAN_BYTES +
           table % NMT_HEADS_PER_SPAN * NMT_HEAD_BYTES;
}

bool nmt_tables_prepare(char *spans)
{
    return nmt_os_commit(head_of(spans, NMT_TABLE_HEADER), sizeof(struct nmt_ledger_header)) &&
           nmt_os_commit(head_of(spans, NMT_TABLE_TEXT), 1) &&
           nmt_os_commit(head_of(spans, NMT_TABLE_PRIVATE), 1);
}

void nmt_tables_start(char *spans)
{
    for (unsigned table = 0; table < NMT_TABLES; table++)
        nmt_store(&nmt_directory[0][table], (uintptr_t)head_of(spans, table));
    struct nmt_ledger_header *header = nmt_header();
    header->version = NMT_LEDGER_VERSION;
    header->address = (uintptr_t)header;
    header->directory_address = (uintptr_t)nmt_directory;
    nmt_raise(used_bytes_of(NMT_TABLE_TEXT), sizeof "");
    nmt_raise(used_bytes_of(NMT_TABLE_PRIVATE), 1);
    header->magic = NMT_LEDGER_MAGIC;
}

/* Makes sure of the segment that holds offset. The one before it exists. */
static bool add_segment(unsigned table, uint32_t offset)
{
    if (offset >= NMT_TABLE_MAX_BYTES)
        return false;
    if (nmt_table_has_segment(table, offset))
        return true;
    size_t bytes = table < NMT_LEDGER_TABLES ? NMT_SPAN_BYTES : NMT_SEGMENT_BYTES;
    char *segment = nmt_map_room(bytes);
    /* Pairs with the acquire in nmt_table_at(). */
    if (segment != NULL && !atomic_compare_exchange_strong(
                               &nmt_directory[nmt_directory_row(offset)][table], &(uintptr_t){0},
                               (uintptr_t)segment - (nmt_segment_end(offset) - NMT_SEGMENT_BYTES)))
        nmt_os_unmap(segment, bytes);
    return segment != NULL;
}

bool nmt_tables_restart_stacks(void)
{
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        if (nmt_table_holds_stacks(table) &&
            !(add_segment(table, nmt_table_used_bytes(table)) &&
              add_segment(table, nmt_segment_end(nmt_table_used_bytes(table)))))
            return false;
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++) {
        if (nmt_table_holds_stacks(table)) {
            nmt_header()->tables[table].first_byte = nmt_segment_end(nmt_table_used_bytes(table));
            nmt_store(used_bytes_of(table), nmt_table_first_byte(table));
        }
    }
    return true;
}

static bool commit(unsigned table, uint32_t used, uint32_t end)
{
    for (uint32_t at = NMT_ROUND_UP(used, (uint32_t)nmt_os_page_bytes()); at < end;
         at = nmt_segment_end(at)) {
        if (!nmt_os_commit(nmt_table_at(table, at), NMT_MIN(end, nmt_segment_end(at)) - at))
            return false;
    }
    return true;
}

uint32_t nmt_table_append(unsigned table, uint32_t bytes, uint32_t alignment)
{
    _Atomic uint32_t *used = used_bytes_of(table);
    uint32_t before = atomic_load(used), start, end;
    do {
        start = NMT_ROUND_UP(before, alignment);
        if (!add_segment(table, start))
            return NMT_TABLE_FULL;
        if (start + bytes > nmt_segment_end(start))
            start = nmt_segment_end(start);
        end = start + bytes;
        if (end > NMT_TABLE_MAX_BYTES || !add_segment(table, start) ||
            (NMT_OS_CHARGES_COMMITS && !commit(table, before, end)) ||
            !nmt_mirror_cover(table, end))
            return NMT_TABLE_FULL;
        /* Sequentially consistent: nmt_mirror_open() sees this room, or we see its mirror. */
    } while (!atomic_compare_exchange_weak(used, &before, end));
    NMT_ASSERT(nmt_table_has_segment(table, end - (bytes > 0))); /* T1 */

    /* Counted by the page, which keeps most calls off the header's cache line. */
    const uint32_t page_bytes = (uint32_t)nmt_os_page_bytes();
    nmt_note_own_bytes(NMT_ROUND_UP(end, page_bytes) - NMT_ROUND_UP(before, page_bytes));
    add_segment(table, end + NMT_MIN(end, NMT_SPARE_BYTES));
    /* Again, in case publishing has begun meanwhile. */
    return nmt_mirror_cover(table, end) ? start : NMT_TABLE_FULL;
}

uint32_t nmt_batch_take(struct nmt_batch *batch, unsigned table, uint32_t bytes,
                        uint32_t batch_bytes)
{
    if (batch->next + bytes > batch->end) {
        batch_bytes = NMT_MAX(batch_bytes, NMT_ROUND_UP(bytes, NMT_CACHE_LINE_BYTES));
        uint32_t offset = nmt_table_append(table, batch_bytes, NMT_CACHE_LINE_BYTES);
        if (offset == NMT_TABLE_FULL)
            return offset;
        /* Offsets only rise, so a child that takes over this shard in between finds it empty. */
        batch->next = offset;
        nmt_signal_fence();
        batch->end = offset + batch_bytes;
    }
    batch->next += bytes;
    return batch->next - bytes;
}

uint32_t nmt_table_used_bytes(unsigned table)
{
    return atomic_load(used_bytes_of(table));
}

uint32_t nmt_text_add(const char *text, size_t length)
{
    if (length >= NMT_SEGMENT_BYTES)
        return 0;
    uint32_t offset = nmt_table_append(NMT_TABLE_TEXT, (uint32_t)length + 1, 1);
    if (offset == NMT_TABLE_FULL)
        return 0;
    char *copy = nmt_table_at(NMT_TABLE_TEXT, offset);
    memcpy(copy, text, length);
    nmt_mirror_bytes(copy, length);
    return offset;
}

static uint32_t readable_bytes(unsigned table)
{
    if (!NMT_OS_CHARGES_COMMITS)
        return NMT_TABLE_MAX_BYTES;
    return table == NMT_TABLE_HEADER ? sizeof(struct nmt_ledger_header)
                                     : nmt_table_used_bytes(table);
}

void nmt_table_read(unsigned table, uint32_t offset, void *out, size_t bytes)
{
    const uint32_t end = readable_bytes(table);
    for (char *to = out; bytes > 0;) {
        size_t part = NMT_MIN(bytes, nmt_segment_end(offset) - offset);
        if (offset < end && nmt_table_has_segment(table, offset))
            nmt_copy_changing(to, nmt_table_at(table, offset), part = NMT_MIN(part, end - offset));
        else
            memset(to, 0, part);
        to += part;
        bytes -= part;
        offset += (uint32_t)part;
    }
}
