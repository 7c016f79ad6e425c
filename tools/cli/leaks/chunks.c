/* Tells glibc's free chunks from the blocks that nmt never saw.
 *
 * Each chunk begins with the size of the one before it, if that is free, and its own. A thread may
 * have stopped between two such stores, so a walk counts only if it leads from one known place to
 * the next. Chunks in a thread's cache or a fast bin look as if they were in use. */
#include "leaks/scanning.h"

enum {
    WORD_BYTES = sizeof(uint64_t),
    HEADER_BYTES = 2 * WORD_BYTES,
    LEAST_CHUNK_BYTES = 32,
    PREVIOUS_IS_IN_USE = 1,
    MOST_ARENA_RECORD_BYTES = 4096, /* before the first chunk of a further heap */
};

typedef NMT_ARRAY(struct nmt_range) ranges;

/* Lists the stretches in use from one chunk up to another, or up to the end of the heap. */
static bool walk(struct leak_scan *scan, struct nmt_range chunks, uint64_t heap_end, ranges *used)
{
    used->count = 0;
    uint64_t chunk = chunks.start, header = leak_memory_word(&scan->memory, chunk + WORD_BYTES);
    while (chunk < chunks.end) {
        const uint64_t bytes = header & -(uint64_t)HEADER_BYTES, next = chunk + bytes;
        if (bytes < LEAST_CHUNK_BYTES || bytes > chunks.end - chunk)
            return false;
        if (next == heap_end) /* the top chunk */
            return true;
        header = leak_memory_word(&scan->memory, next + WORD_BYTES);
        if ((header & PREVIOUS_IS_IN_USE) || leak_memory_word(&scan->memory, next) != bytes) {
            if (used->count > 0 && used->at[used->count - 1].end == chunk + WORD_BYTES)
                used->at[used->count - 1].end = next + WORD_BYTES;
            else
                leak_scan_push(scan, used,
                               (struct nmt_range){chunk + HEADER_BYTES, next + WORD_BYTES});
        }
        chunk = next;
    }
    return true;
}

static bool walk_from_start(struct leak_scan *scan, struct nmt_range chunks, uint64_t heap_end,
                            ranges *used)
{
    const uint64_t start = NMT_ROUND_UP(chunks.start, (uint64_t)HEADER_BYTES);
    for (chunks.start = start; chunks.start < NMT_MIN(start + MOST_ARENA_RECORD_BYTES, chunks.end);
         chunks.start += HEADER_BYTES) {
        /* Nothing comes before the first chunk. */
        if (leak_memory_word(&scan->memory, chunks.start) == 0 &&
            (leak_memory_word(&scan->memory, chunks.start + WORD_BYTES) & PREVIOUS_IS_IN_USE) &&
            walk(scan, chunks, heap_end, used)) {
            leak_scan_push(scan, used, (struct nmt_range){start, chunks.start + WORD_BYTES});
            return true;
        }
    }
    return false;
}

void leak_each_unseen_chunk(struct leak_scan *scan, struct nmt_range heap,
                            void (*visit)(struct leak_scan *scan, struct nmt_range range))
{
    const struct leak_index *index = &scan->graph.index;
    ranges used = {0};
    struct leak_block previous = {0};
    for (size_t number = leak_index_after(index, heap.start);; number++) {
        const struct leak_block next = leak_block(index, number);
        const bool is_first = previous.address == 0, is_last = next.address >= heap.end;
        const struct nmt_range gap = {is_first ? heap.start : previous.address + previous.bytes,
                                      is_last ? heap.end : next.address};
        const struct nmt_range chunks = {is_first ? heap.start : previous.address - HEADER_BYTES,
                                         is_last ? heap.end : next.address - HEADER_BYTES};
        if (gap.start + LEAST_CHUNK_BYTES <= gap.end) {
            if ((is_first ? walk_from_start : walk)(scan, chunks, heap.end, &used)) {
                NMT_EACH (range, used)
                    visit(scan, (struct nmt_range){NMT_MAX(range->start, gap.start), range->end});
            } else {
                visit(scan, gap);
            }
        }
        previous = next;
        if (is_last)
            break;
    }
    free(used.at);
}
