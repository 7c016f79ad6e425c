/* Makes the index that a linker left out. The entries are found by their look: a chain that begins
 * with a CIE, and describes the module's own code. There may be several, since a stray terminator
 * is one cause of a missing index. */
#include "arch/common/eh_frame.h"

static void sift_down(struct nmt_index_entry *heap, size_t at, size_t count)
{
    const struct nmt_index_entry moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].first_pc > heap[child].first_pc;
        if (heap[child].first_pc <= moved.first_pc)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Heapsort, since qsort() allocates. */
static void sort(struct nmt_index_entry *entries, size_t count)
{
    for (size_t at = count / 2; at-- > 0;)
        sift_down(entries, at, count);
    while (count-- > 1) {
        const struct nmt_index_entry largest = entries[0];
        entries[0] = entries[count];
        entries[count] = largest;
        sift_down(entries, 0, count);
    }
}

size_t nmt_eh_frame_index(const struct nmt_unwind_tables *tables, const uint8_t **first,
                          struct nmt_index_entry *entries, size_t room)
{
    const struct nmt_range code = {tables->code_start, tables->code_end};
    const uintptr_t base = (uintptr_t)tables->start;
    size_t count = 0;
    for (const uint8_t *at = *first; (at = nmt_eh_frame_seek(at, tables->end)) != NULL;) {
        struct cursor section = {at, tables->end, false};
        const uint8_t *chain = at;
        at += sizeof(uint32_t);
        for (struct nmt_fde fde; nmt_eh_frame_next(tables, &section, &fde);) {
            if (!nmt_range_holds(code, fde.first_pc) || fde.code_bytes == 0)
                continue;
            if (count < room)
                entries[count] = (struct nmt_index_entry){(int32_t)(fde.first_pc - base),
                                                          (int32_t)(fde.start - tables->start)};
            *first = count++ == 0 ? chain : *first;
            at = section.at;
        }
    }
    sort(entries, NMT_MIN(count, room));
    return count;
}
