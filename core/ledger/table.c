/* T1: a table's segments exist in order, and used_bytes never reaches past them.
 * T2: used_bytes passes an offset only once writing to its mirror cannot fault. */
#include "ledger/table.h"

#include "ledger/mirror.h"

#include <string.h>

char *_Atomic nmt_segments[NMT_TABLE_MAX_BYTES / NMT_SEGMENT_BYTES][NMT_SEGMENT_ROW];

static _Atomic uint64_t private_used_bytes[NMT_TABLES - NMT_LEDGER_TABLES];
static atomic_bool room_is_short;

static _Atomic uint64_t *used_bytes_of(unsigned table)
{
    if (table < NMT_LEDGER_TABLES)
        return &nmt_header()->tables[table].used_bytes;
    return &private_used_bytes[table - NMT_LEDGER_TABLES];
}

static size_t span_bytes(unsigned table)
{
    return table < NMT_LEDGER_TABLES ? NMT_SEGMENT_SPAN_BYTES : NMT_SEGMENT_BYTES;
}

bool nmt_tables_start(void)
{
    size_t bytes = 0;
    for (unsigned table = 0; table < NMT_TABLES; table++)
        bytes += span_bytes(table);
    char *segment = nmt_os_map(bytes);
    if (segment == NULL)
        return false;
    for (unsigned table = 0; table < NMT_TABLES; segment += span_bytes(table++))
        nmt_store(&nmt_segments[0][table], segment);

    struct nmt_ledger_header *header = nmt_header();
    header->magic = NMT_LEDGER_MAGIC;
    header->version = NMT_LEDGER_VERSION;
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        header->tables[table].file_offset = (uint64_t)table * NMT_TABLE_MAX_BYTES;
    nmt_store(used_bytes_of(NMT_TABLE_HEADER), sizeof *header);
    nmt_store(used_bytes_of(NMT_TABLE_TEXT), sizeof "");
    nmt_store(used_bytes_of(NMT_TABLE_PRIVATE), 1);
    return true;
}

/* Makes sure of the segment that holds offset. The one before it exists. */
static bool add_segment(unsigned table, uint64_t offset)
{
    if (offset >= NMT_TABLE_MAX_BYTES)
        return false;
    char *_Atomic *slot = &nmt_segments[offset / NMT_SEGMENT_BYTES][table];
    if (atomic_load(slot) != NULL)
        return true;
    char *segment = nmt_os_map(span_bytes(table)), *none = NULL;
    nmt_store(&room_is_short, segment == NULL);
    /* Pairs with the acquire in nmt_table_at(). */
    if (segment != NULL && !atomic_compare_exchange_strong(slot, &none, segment))
        nmt_os_unmap(segment, span_bytes(table));
    return segment != NULL;
}

bool nmt_room_is_short(void)
{
    return nmt_load(&room_is_short);
}

uint32_t nmt_table_append(unsigned table, uint32_t bytes, uint32_t alignment)
{
    _Atomic uint64_t *used = used_bytes_of(table);
    uint64_t before = atomic_load(used), start, end;
    do {
        start = NMT_ROUND_UP(before, alignment);
        if (start % NMT_SEGMENT_BYTES + bytes > NMT_SEGMENT_BYTES)
            start = NMT_ROUND_UP(start, NMT_SEGMENT_BYTES);
        end = start + bytes;
        if (!add_segment(table, start) || !nmt_mirror_cover(table, (uint32_t)end, false))
            return NMT_TABLE_FULL;
        /* Sequentially consistent: nmt_mirror_open() sees this room, or we see its mirror. */
    } while (!atomic_compare_exchange_weak(used, &before, end));

    /* Counted by the page, which keeps most calls off the header's cache line. */
    nmt_note_own_bytes(NMT_ROUND_UP(end, 4096) - NMT_ROUND_UP(before, 4096));
    bool has_spare = add_segment(table, end + NMT_SPARE_BYTES);
    /* Again, in case publishing has begun meanwhile. */
    return nmt_mirror_cover(table, (uint32_t)end, has_spare) ? (uint32_t)start : NMT_TABLE_FULL;
}

uint32_t nmt_table_used_bytes(unsigned table)
{
    return (uint32_t)atomic_load(used_bytes_of(table));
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
    nmt_publish_bytes(copy, length);
    return offset;
}

void nmt_note_loss(enum nmt_loss loss)
{
    _Atomic uint64_t *count = &nmt_header()->losses[loss];
    atomic_fetch_add(count, 1);
    nmt_publish_shared(count);
}

void nmt_note_flag(enum nmt_ledger_flag flag)
{
    _Atomic uint32_t *flags = &nmt_header()->flags;
    if ((nmt_load(flags) & flag) != 0)
        return;
    atomic_fetch_or(flags, flag);
    nmt_publish_shared(flags);
}

void nmt_note_own_bytes(size_t bytes)
{
    if (bytes == 0)
        return;
    _Atomic uint64_t *own = &nmt_header()->own_bytes;
    atomic_fetch_add(own, bytes);
    nmt_publish_shared(own);
}

void nmt_tables_read(void *out, size_t bytes, uint64_t file_offset)
{
    for (char *to = out; bytes > 0;) {
        uint64_t table = file_offset / NMT_TABLE_MAX_BYTES;
        uint32_t offset = file_offset % NMT_TABLE_MAX_BYTES;
        size_t part = NMT_MIN(bytes, NMT_SEGMENT_BYTES - offset % NMT_SEGMENT_BYTES);
        if (table < NMT_LEDGER_TABLES && offset < nmt_table_used_bytes((unsigned)table))
            nmt_copy_changing(to, nmt_table_at((unsigned)table, offset), part);
        else
            memset(to, 0, part);
        to += part;
        bytes -= part;
        file_offset += part;
    }
}
