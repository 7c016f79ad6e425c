/* Only the section headers name .eh_frame, and they are not in memory. The file may be gone or out
 * of reach, and to close it would end the host's locks on it. So its segments are searched. */
#include "arch/common/unindexed.h"

#include "arch/common/eh_frame.h"
#include "base/upcalls.h"

/* A search brings the pages in. Linkers put the tables after the constants, which may be huge. */
enum { MOST_SEARCHED_BYTES = 16 << 20 };

/* Offsets make it good for the same module at another address. */
struct index {
    const struct index *next;
    uint32_t module_code;
    unsigned segment;
    size_t count;
    struct nmt_index_entry *entries;
};

static const struct index *_Atomic indexes;

static bool choose_segment(const struct nmt_os_module *module, unsigned number,
                           struct nmt_unwind_tables *tables)
{
    const struct nmt_range segment = nmt_os_module_segment(module, number);
    const bool is_large = segment.end - segment.start > MOST_SEARCHED_BYTES;
    tables->start =
        (const uint8_t *)(is_large ? (segment.end - MOST_SEARCHED_BYTES) & -sizeof(uint64_t)
                                   : segment.start);
    tables->end = (const uint8_t *)segment.end;
    return segment.end != 0;
}

static void build(const struct nmt_os_module *module, struct nmt_unwind_tables *tables,
                  struct index *index)
{
    for (; choose_segment(module, index->segment, tables); index->segment++) {
        const uint8_t *first = tables->start;
        size_t count = nmt_are_bytes_readable(tables->start, tables->end)
                           ? nmt_eh_frame_index(tables, &first, NULL, 0)
                           : 0;
        if (count == 0)
            continue;
        index->entries = nmt_upcalls.own_memory(count * sizeof *index->entries);
        if (index->entries != NULL) {
            const size_t found = nmt_eh_frame_index(tables, &first, index->entries, count);
            index->count = NMT_MIN(found, count);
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

bool nmt_find_unindexed_tables(const struct nmt_os_module *module, struct nmt_unwind_tables *tables)
{
    const struct index *index = index_of(module, tables);
    if (index == NULL || index->count == 0)
        return false;
    tables->index = index->entries;
    tables->index_count = index->count;
    return choose_segment(module, index->segment, tables);
}
