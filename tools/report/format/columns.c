#include "report/format/columns.h"

#include <zlib.h>

enum {
    CHUNK_BYTES = 3 << 14, /* base64 takes three bytes at a time */
    MAX_VARINT_BYTES = 10,
};

struct nmt_columns {
    struct nmt_page *page;
    z_stream stream;
    size_t pending_bytes;
    uint8_t pending[CHUNK_BYTES], deflated[CHUNK_BYTES];
    char text[CHUNK_BYTES / 3 * 4];
};

struct nmt_columns *nmt_columns_open(struct nmt_page *page)
{
    struct nmt_columns *columns = nmt_page_zeroed(page, 1, sizeof *columns);
    if (columns == NULL || deflateInit(&columns->stream, Z_BEST_SPEED) != Z_OK) {
        page->out_of_memory = true;
        return NULL;
    }
    columns->page = page;
    columns->stream.next_out = columns->deflated;
    columns->stream.avail_out = CHUNK_BYTES;
    return columns;
}

/* A browser needs no padding at the end. */
static void write_base64(struct nmt_columns *columns)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *at = columns->text;
    uint32_t bits = 0, bit_count = 0;
    for (const uint8_t *byte = columns->deflated; byte < columns->stream.next_out; byte++) {
        bits = bits << 8 | *byte;
        for (bit_count += 8; bit_count >= 6; bit_count -= 6)
            *at++ = digits[bits >> (bit_count - 6) & 63];
    }
    if (bit_count > 0)
        *at++ = digits[bits << (6 - bit_count) & 63];
    fwrite(columns->text, 1, (size_t)(at - columns->text), columns->page->out);
    columns->stream.next_out = columns->deflated;
    columns->stream.avail_out = CHUNK_BYTES;
}

static void deflate_pending(struct nmt_columns *columns, int flush)
{
    columns->stream.next_in = columns->pending;
    columns->stream.avail_in = (uInt)columns->pending_bytes;
    columns->pending_bytes = 0;
    while (deflate(&columns->stream, flush) == Z_OK && columns->stream.avail_out == 0)
        write_base64(columns);
}

void nmt_columns_close(struct nmt_columns *columns)
{
    deflate_pending(columns, Z_FINISH);
    write_base64(columns);
    deflateEnd(&columns->stream);
}

void nmt_columns_put(struct nmt_columns *columns, int64_t value)
{
    if (columns->pending_bytes > CHUNK_BYTES - MAX_VARINT_BYTES)
        deflate_pending(columns, Z_NO_FLUSH);
    uint8_t *at = columns->pending + columns->pending_bytes;
    uint64_t rest = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    for (; rest >= 0x80; rest >>= 7)
        *at++ = (uint8_t)(rest | 0x80);
    *at++ = (uint8_t)rest;
    columns->pending_bytes = (size_t)(at - columns->pending);
}

void nmt_columns_text(struct nmt_columns *columns, const char *text)
{
    do {
        if (columns->pending_bytes == CHUNK_BYTES)
            deflate_pending(columns, Z_NO_FLUSH);
        columns->pending[columns->pending_bytes++] = (uint8_t)*text;
    } while (*text++ != '\0');
}

void nmt_columns_begin(struct nmt_columns *columns, const char *name, size_t count)
{
    nmt_columns_text(columns, name);
    nmt_columns_put(columns, (int64_t)count);
}
