/* Only the section headers name .eh_frame, and they are not in memory. The file may be gone or out
 * of reach, and to close it would end the host's locks on it. So the section is found by its look:
 * a chain of entries that begins with a CIE, and describes the module's own code. */
#include "arch/common/eh_index.h"

#include "arch/common/eh_frame.h"
#include "base/upcalls.h"

/* Offsets make it good for the same module at another address. */
struct index {
    const struct index *next;
    uint32_t module_code;
    unsigned segment;
    size_t count;
    struct nmt_index_entry *entries;
};

static const struct index *_Atomic indexes;

/* Counts the entries from *first on, and stores as many as there is room for. Moves *first to the
 * first chain. There may be several: a stray terminator is one cause of a missing index. */
static size_t gather(const struct nmt_unwind_tables *tables, const uint8_t **first,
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
    return count;
}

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

static bool choose_segment(const struct nmt_os_module *module, unsigned number,
                           struct nmt_unwind_tables *tables)
{
    const struct nmt_range segment = nmt_os_module_segment(module, number);
    tables->start = (const uint8_t *)segment.start;
    tables->end = (const uint8_t *)segment.end;
    return segment.end != 0;
}

static void build(const struct nmt_os_module *module, struct nmt_unwind_tables *tables,
                  struct index *index)
{
    for (; choose_segment(module, index->segment, tables); index->segment++) {
        const uint8_t *first = tables->start;
        size_t count = nmt_are_bytes_readable(tables->start, tables->end)
                           ? gather(tables, &first, NULL, 0)
                           : 0;
        if (count == 0)
            continue;
        index->entries = nmt_upcalls.own_memory(count * sizeof *index->entries);
        if (index->entries != NULL) {
            const size_t found = gather(tables, &first, index->entries, count);
            index->count = NMT_MIN(found, count);
            sort(index->entries, index->count);
        }
        return;
    }
}

/* Threads that race for one module each make an index. */
static const struct index *index_of(const struct nmt_os_module *module,
                                    struct nmt_unwind_tables *tables)
{
    const uint32_t module_code = nmt_upcalls.frame_code(module->code_start + 1, module);
    for (const struct index *known = atomic_load(&indexes); known != NULL; known = known->next)
        if (known->module_code == module_code)
            return known;
    struct index *index = nmt_upcalls.own_memory(sizeof *index);
    if (index == NULL)
        return NULL;
    index->module_code = module_code;
    build(module, tables, index);
    index->next = atomic_load(&indexes);
    while (!atomic_compare_exchange_weak(&indexes, &index->next, index)) {
    }
    return index;
}

bool nmt_eh_index_find(const struct nmt_os_module *module, struct nmt_unwind_tables *tables)
{
    const struct index *index = index_of(module, tables);
    if (index == NULL || index->count == 0)
        return false;
    tables->index = index->entries;
    tables->index_count = index->count;
    return choose_segment(module, index->segment, tables);
}
