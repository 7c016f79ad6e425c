#include "report/live/blocks.h"

#include "api/pool.h"
#include "report/ledger/memory.h"
#include "thread/stub.h"

#include <unistd.h>

enum {
    PIECE_WORDS = 1 << NMT_PIECE_BITS,
    STUB_CHUNKS = NMT_MAX_STUBS / NMT_STUBS_PER_CHUNK,
};

#define NO_ADDRESS UINT64_MAX

/* Goes through one tier of one table. */
struct cursor {
    struct nmt_live_block block; /* at NO_ADDRESS after the last */
    enum nmt_tier tier;
    NMT_ARRAY(struct nmt_block_piece) pieces; /* by number */
    size_t next_piece;
    uint64_t first_number; /* of words */
    nmt_block_word *words; /* a copy of a piece, and of the word after it */
    size_t next_word;
};

struct nmt_block_reader {
    struct nmt_pages *pages;
    struct nmt_memory_reader tables;
    NMT_ARRAY(struct nmt_block_piece) pieces; /* of the table that is being listed */
    NMT_ARRAY(struct cursor) cursors;
    struct cursor *lowest;
    uint64_t second_lowest_address;
    struct nmt_stub *stub_chunks[STUB_CHUNKS]; /* copied on first use */
    bool is_complete;
};

static void copy_in(struct nmt_block_reader *reader, uintptr_t address, void *out, size_t bytes)
{
    reader->is_complete &= nmt_pages_read(reader->pages, address, out, bytes);
}

static nmt_ticket ticket_behind(struct nmt_block_reader *reader, nmt_ticket ticket)
{
    if (NMT_LIKELY(!nmt_ticket_is_stub(ticket)))
        return ticket;
    if (ticket >= NMT_FIRST_WIDE_TICKET)
        return NMT_NO_TICKET;
    const uint32_t index = ticket - NMT_FIRST_STUB, number = index / NMT_STUBS_PER_CHUNK;
    struct nmt_stub **chunk = &reader->stub_chunks[number];
    if (*chunk == NULL && (*chunk = malloc(NMT_STUBS_PER_CHUNK * sizeof **chunk)) != NULL) {
        uintptr_t address;
        nmt_pages_read(reader->pages, reader->tables.header.stubs_address + number * sizeof address,
                       &address, sizeof address);
        nmt_pages_read(reader->pages, address, *chunk, NMT_STUBS_PER_CHUNK * sizeof **chunk);
    }
    return *chunk != NULL ? nmt_load(&(*chunk)[index % NMT_STUBS_PER_CHUNK].behind) : NMT_NO_TICKET;
}

/* False after the last. Two threads can each make a piece for one place, and the loser's stays
 * empty. */
static bool copy_next_piece(struct nmt_block_reader *reader, struct cursor *cursor)
{
    const struct nmt_block_piece *end = cursor->pieces.at + cursor->pieces.count;
    const struct nmt_block_piece *piece = cursor->pieces.at + cursor->next_piece;
    if (piece == end)
        return false;
    cursor->next_piece++;
    cursor->first_number = piece->first_number;
    cursor->next_word = 0;
    nmt_block_word *after = &cursor->words[PIECE_WORDS];
    copy_in(reader, (uintptr_t)piece->words, cursor->words, PIECE_WORDS * sizeof *after);
    nmt_store(after, 0);
    const uint64_t next_number = piece->first_number + PIECE_WORDS;
    for (; nmt_load(after - 1) != 0 && nmt_load(after) == 0 && piece < end &&
           piece->first_number <= next_number;
         piece++)
        if (piece->first_number == next_number)
            copy_in(reader, (uintptr_t)piece->words, after, sizeof *after);
    return true;
}

static void advance(struct nmt_block_reader *reader, struct cursor *cursor)
{
    const enum nmt_tier tier = cursor->tier;
    const size_t stride = nmt_stride_of(tier);
    do {
        for (size_t i = cursor->next_word; i < PIECE_WORDS; i += stride) {
            nmt_block_word *word = &cursor->words[i];
            const uint32_t head = nmt_load(word);
            if (head == 0)
                continue;
            uintptr_t address;
            const struct nmt_block block =
                nmt_block_decode(tier, head, word, word + 1,
                                 (cursor->first_number + i) << nmt_word_bits(tier), &address);
            if (block.ticket == NMT_NO_TICKET)
                continue;
            cursor->next_word = i + stride;
            cursor->block =
                (struct nmt_live_block){address, block.bytes, ticket_behind(reader, block.ticket)};
            return;
        }
    } while (copy_next_piece(reader, cursor));
    cursor->next_word = PIECE_WORDS;
    cursor->block.address = NO_ADDRESS;
}

/* Most blocks are small, and in the usual tier. Takes those that follow there, up to any other. */
static size_t take_small(struct cursor *cursor, uint64_t end_address, struct nmt_live_block *blocks,
                         size_t most)
{
    const nmt_block_word *words = cursor->words;
    const uint64_t first_number = cursor->first_number;
    size_t count = 0, i = cursor->next_word;
    for (; i < PIECE_WORDS && count < most; i++) {
        const uint32_t head = nmt_load_plain(&words[i]);
        const uint64_t address =
            ((first_number + i) << nmt_word_bits(NMT_TIER_32)) + (uint64_t)(head >> 31) * 16;
        const uint32_t entry = head ^ nmt_address_bit(NMT_TIER_32, address);
        if (head != 0 && (!nmt_entry_is_small(entry) || address >= end_address))
            break;
        const struct nmt_block block = nmt_entry_block(entry);
        blocks[count] = (struct nmt_live_block){address, block.bytes, block.ticket};
        count += head != 0;
    }
    cursor->next_word = i;
    return count;
}

static void choose_lowest(struct nmt_block_reader *reader)
{
    reader->lowest = NULL;
    uint64_t lowest = NO_ADDRESS, second = NO_ADDRESS;
    NMT_EACH (cursor, reader->cursors) {
        second = NMT_MIN(second, NMT_MAX(lowest, cursor->block.address));
        if (cursor->block.address < lowest) {
            lowest = cursor->block.address;
            reader->lowest = cursor;
        }
    }
    reader->second_lowest_address = second;
}

size_t nmt_block_reader_take(struct nmt_block_reader *reader, struct nmt_live_block *blocks,
                             size_t most)
{
    size_t count = 0;
    while (count < most && reader->lowest != NULL) {
        struct cursor *cursor = reader->lowest;
        blocks[count++] = cursor->block;
        if (cursor->tier == NMT_TIER_32)
            count +=
                take_small(cursor, reader->second_lowest_address, blocks + count, most - count);
        advance(reader, cursor);
        if (cursor->block.address >= reader->second_lowest_address)
            choose_lowest(reader);
    }
    return count;
}

static int compare_pieces(const void *a, const void *b)
{
    return NMT_ORDER(((const struct nmt_block_piece *)a)->first_number,
                     ((const struct nmt_block_piece *)b)->first_number);
}

/* A damaged list may be a ring, which Brent's method finds. These three return false if there is no
 * memory. */
static bool list_pieces(struct nmt_block_reader *reader, uint32_t offset)
{
    const struct nmt_ledger_source source = nmt_memory_source(&reader->tables);
    reader->pieces.count = 0;
    for (uint32_t mark = 0; offset != 0;) {
        struct nmt_block_piece piece;
        if (offset == mark || offset >= NMT_TABLE_MAX_BYTES ||
            !nmt_source_read(&source, NMT_TABLE_PRIVATE, offset, &piece, sizeof piece)) {
            reader->is_complete = false;
            break;
        }
        if (!nmt_array_push(&reader->pieces, piece))
            return false;
        if ((reader->pieces.count & (reader->pieces.count - 1)) == 0)
            mark = offset;
        offset = piece.older;
    }
    nmt_array_sort(&reader->pieces, compare_pieces);
    return true;
}

static bool add_table(struct nmt_block_reader *reader, const struct nmt_block_table *table)
{
    if (!list_pieces(reader, nmt_load(&table->newest_piece)))
        return false;
    for (enum nmt_tier tier = 0; tier < NMT_TIERS; tier++) {
        struct cursor cursor = {.tier = tier, .next_word = PIECE_WORDS};
        bool has_room = true;
        NMT_EACH (piece, reader->pieces)
            has_room &= piece->tier != tier || nmt_array_push(&cursor.pieces, *piece);
        if (has_room && cursor.pieces.count == 0)
            continue;
        cursor.words = malloc((PIECE_WORDS + 1) * sizeof *cursor.words);
        if (!has_room || cursor.words == NULL || !nmt_array_push(&reader->cursors, cursor)) {
            free(cursor.words);
            free(cursor.pieces.at);
            return false;
        }
    }
    return true;
}

static bool add_tables(struct nmt_block_reader *reader, enum nmt_block_choice choice)
{
    const struct nmt_ledger_header *header = &reader->tables.header;
    struct nmt_pool_table pool = {.older = NULL}; /* Clang 16 refuses 0 for an atomic pointer */
    copy_in(reader, header->heap_blocks_address, &pool.blocks, sizeof pool.blocks);
    if (!add_table(reader, &pool.blocks))
        return false;
    uintptr_t address = 0, mark = 0;
    if (choice == NMT_BLOCKS_OF_HEAP_AND_POOLS)
        copy_in(reader, header->pools_address, &address, sizeof address);
    for (size_t count = 1; address != 0 && address != mark; count++) {
        copy_in(reader, address, &pool, sizeof pool);
        if (pool.shared_levels == 0 && !add_table(reader, &pool.blocks))
            return false;
        if ((count & (count - 1)) == 0)
            mark = address;
        address = (uintptr_t)pool.older;
    }
    return true;
}

struct nmt_block_reader *nmt_block_reader_open(uint64_t header_address,
                                               enum nmt_block_choice choice,
                                               struct nmt_pages *pages, struct nmt_error *error)
{
    struct nmt_ledger_header header;
    if (pages->memory < 0) {
        nmt_fail(error,
                 "reading its blocks takes the permission to trace the process; try as root");
        return NULL;
    }
    if (pread(pages->memory, &header, sizeof header, (off_t)header_address) != sizeof header ||
        header.magic != NMT_LEDGER_MAGIC || header.version != NMT_LEDGER_VERSION ||
        header.heap_blocks_address == 0) {
        nmt_fail(error, "its blocks cannot be found: it has ended, or runs another version of nmt");
        return NULL;
    }
    struct nmt_block_reader *reader = calloc(1, sizeof *reader);
    if (reader != NULL) {
        reader->pages = pages;
        reader->tables = (struct nmt_memory_reader){.fd = pages->memory, .header = header};
        reader->is_complete = true;
    }
    if (reader == NULL || !add_tables(reader, choice)) {
        nmt_block_reader_close(reader);
        nmt_fail(error, "there is not enough memory to read its blocks");
        return NULL;
    }
    NMT_EACH (cursor, reader->cursors)
        advance(reader, cursor);
    choose_lowest(reader);
    return reader;
}

void nmt_block_reader_close(struct nmt_block_reader *reader)
{
    if (reader == NULL)
        return;
    NMT_EACH (cursor, reader->cursors) {
        free(cursor->words);
        free(cursor->pieces.at);
    }
    for (size_t i = 0; i < STUB_CHUNKS; i++)
        free(reader->stub_chunks[i]);
    free(reader->cursors.at);
    free(reader->pieces.at);
    free(reader);
}

const struct nmt_ledger_header *nmt_block_reader_header(const struct nmt_block_reader *reader)
{
    return &reader->tables.header;
}

bool nmt_block_reader_is_complete(const struct nmt_block_reader *reader)
{
    return reader->is_complete;
}
