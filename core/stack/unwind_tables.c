/* Entries are copied, since a runtime may free a table while a walker reads it, or without a word.
 * A copy holds no address, so all code with the same frames shares one, and it lasts for good. */
#include "stack/unwind_tables.h"

#include "base/hash.h"
#include "stack/code_ranges.h"
#include "stack/modules.h"
#include "thread/process.h"

#include <nmt/code.h>

#include <string.h>

/* Past this, code with frames of a new shape is walked as if it had no tables. */
#define MOST_COPIED_BYTES (32u << 20)

struct copy {
    uint32_t common_bytes, program_bytes;
    uint8_t bytes[];
};

static struct nmt_ranges ranges;   /* a routine's value is the offset of its copy */
static struct nmt_hash_map copies; /* by content */
static _Atomic size_t copied_bytes;

static uint32_t copy_of(const struct nmt_unwind_entry *entry)
{
    const struct nmt_unwind_part common = entry->common, program = entry->program;
    const uint64_t key =
        nmt_hash_bytes(nmt_hash_bytes(0, common.start, common.bytes), program.start, program.bytes);
    const size_t bytes = sizeof(struct copy) + common.bytes + program.bytes;
    uint32_t offset = nmt_hash_map_find(&copies, key);
    if (offset != 0 || bytes >= NMT_SEGMENT_BYTES ||
        nmt_add(&copied_bytes, bytes) > MOST_COPIED_BYTES)
        return offset;
    offset = nmt_table_append(NMT_TABLE_PRIVATE, (uint32_t)bytes, sizeof(uint32_t));
    if (offset == NMT_TABLE_FULL)
        return 0;
    struct copy *copy = nmt_table_at(NMT_TABLE_PRIVATE, offset);
    *copy = (struct copy){(uint32_t)common.bytes, (uint32_t)program.bytes};
    memcpy(copy->bytes, common.start, common.bytes);
    memcpy(copy->bytes + common.bytes, program.start, program.bytes);
    return nmt_hash_map_insert(&copies, key, offset);
}

/* A module may register its own tables, which the walker finds anyway. */
static bool is_generated(struct nmt_range code)
{
    struct nmt_os_module module;
    return code.end > code.start && code.end - code.start <= NMT_MAX_CODE_BYTES &&
           !(nmt_os_find_module(code.start, &module) && code.start >= module.code_start &&
             code.start < module.code_end);
}

static void add_entry(const struct nmt_unwind_entry *entry)
{
    if (!is_generated(entry->code))
        return;
    const uint32_t copy = copy_of(entry), bytes = (uint32_t)(entry->code.end - entry->code.start);
    const uint32_t routine = copy != 0 ? nmt_routine_for(copy, bytes) : 0;
    if (routine != 0)
        nmt_ranges_add(&ranges, entry->code.start, routine);
}

static void remove_entry(const struct nmt_unwind_entry *entry)
{
    if (is_generated(entry->code))
        nmt_ranges_remove(&ranges, entry->code.start);
}

static void change(const void *table, void (*visit)(const struct nmt_unwind_entry *entry))
{
    if (table == NULL || !nmt_start() || nmt_current_level() == NMT_LEVEL_OFF)
        return;
    nmt_unwind_table_visit(table, visit);
    nmt_code_has_changed();
}

void nmt_unwind_tables_add(const void *table)
{
    change(table, add_entry);
}

void nmt_unwind_tables_remove(const void *table)
{
    change(table, remove_entry);
}

bool nmt_unwind_entry_at(uintptr_t pc, struct nmt_unwind_entry *entry)
{
    uintptr_t start;
    const struct nmt_routine *routine = nmt_ranges_find(&ranges, pc, &start);
    if (routine == NULL)
        return false;
    const struct copy *copy = nmt_table_at(NMT_TABLE_PRIVATE, routine->value);
    *entry = (struct nmt_unwind_entry){{start, start + routine->bytes},
                                       {copy->bytes, copy->common_bytes},
                                       {copy->bytes + copy->common_bytes, copy->program_bytes}};
    return true;
}
