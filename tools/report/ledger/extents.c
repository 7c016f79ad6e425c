#include "report/ledger/extents.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_fully(int fd, void *out, size_t bytes, uint64_t file_offset)
{
    size_t done = 0;
    while (done < bytes) {
        ssize_t got = pread(fd, (char *)out + done, bytes - done, (off_t)(file_offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return false;
        done += got > 0 ? (size_t)got : 0;
    }
    memset((char *)out + done, 0, bytes - done);
    return true;
}

static uint32_t known_end(const struct nmt_file_reader *reader, unsigned table)
{
    size_t count = reader->tables[table].count;
    const struct nmt_placed_extent *last = count > 0 ? &reader->tables[table].at[count - 1] : NULL;
    return last != NULL ? last->offset + last->bytes : 0;
}

/* Takes in the entries that are new, up to the first that is not there or makes no sense. */
static bool follow_log(struct nmt_file_reader *reader)
{
    nmt_extent_entry entries[256];
    for (size_t next = NMT_COUNT_OF(entries); reader->extent_count < NMT_MAX_EXTENTS; next++) {
        if (next == NMT_COUNT_OF(entries)) {
            next = 0;
            if (!read_fully(reader->fd, entries, sizeof entries,
                            NMT_EXTENT_LOG_OFFSET + reader->extent_count * sizeof *entries))
                return false;
        }
        struct nmt_file_extent extent = nmt_extent_unpack(entries[next]);
        if (extent.table == NMT_TABLE_HEADER || extent.table >= NMT_LEDGER_TABLES ||
            extent.offset >= NMT_TABLE_MAX_BYTES || extent.offset < known_end(reader, extent.table))
            break;
        struct nmt_placed_extent placed = {extent.offset, extent.bytes,
                                           NMT_HEAD_BYTES + reader->extent_bytes};
        if (!nmt_array_push(&reader->tables[extent.table], placed))
            return false;
        reader->extent_count++;
        reader->extent_bytes += extent.bytes;
    }
    return true;
}

/* The first extent that ends after offset. */
static size_t first_reaching(const struct nmt_file_reader *reader, unsigned table, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = reader->tables[table].count; low < high;) {
        const struct nmt_placed_extent *middle = &reader->tables[table].at[(low + high) / 2];
        if (middle->offset + middle->bytes > offset)
            high = (low + high) / 2;
        else
            low = (low + high) / 2 + 1;
    }
    return low;
}

static bool read_table(void *context, unsigned table, uint32_t offset, void *out, size_t bytes)
{
    struct nmt_file_reader *reader = context;
    if (table == NMT_TABLE_HEADER)
        return read_fully(reader->fd, out, bytes, offset);
    uint64_t end = offset + bytes, done = offset;
    if (end > known_end(reader, table) && !follow_log(reader))
        return false;
    for (size_t i = first_reaching(reader, table, offset);
         i < reader->tables[table].count && reader->tables[table].at[i].offset < end; i++) {
        struct nmt_placed_extent extent = reader->tables[table].at[i];
        uint64_t start = NMT_MAX(extent.offset, done);
        memset((char *)out + (done - offset), 0, start - done);
        done = NMT_MIN(extent.offset + extent.bytes, end);
        if (!read_fully(reader->fd, (char *)out + (start - offset), done - start,
                        extent.file_offset + (start - extent.offset)))
            return false;
    }
    memset((char *)out + (done - offset), 0, end - done);
    return true;
}

struct nmt_ledger_source nmt_file_source(struct nmt_file_reader *reader)
{
    struct stat status = {0};
    fstat(reader->fd, &status);
    return (struct nmt_ledger_source){read_table, reader, (uint64_t)status.st_size};
}

void nmt_file_reader_free(struct nmt_file_reader *reader)
{
    for (unsigned table = 0; table < NMT_LEDGER_TABLES; table++)
        free(reader->tables[table].at);
}
