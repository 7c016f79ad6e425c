/* Reads a table as __register_frame() gets it: with no bounds. libgcc takes a whole section, and
 * LLVM's libunwind one FDE. */
#include "arch/common/eh_frame.h"
#include "arch/stack.h"

enum { LONGEST_ENTRY_BYTES = 1 << 24 };

static uint32_t word_at(const uint8_t *at)
{
    return (uint32_t)cursor_fixed(&(struct cursor){at, at + sizeof(uint32_t), false},
                                  sizeof(uint32_t));
}

/* Moves *checked on to end, unless something in between is unreadable. */
static bool check_up_to(const uint8_t **checked, const uint8_t *end)
{
    if (end > *checked && !nmt_are_bytes_readable(*checked, end))
        return false;
    *checked =
        NMT_MAX(*checked, (const uint8_t *)NMT_ROUND_UP((uintptr_t)end, NMT_LEAST_PAGE_BYTES));
    return true;
}

/* The readable entries, and the CIE of one that comes alone. */
static struct nmt_unwind_tables bounds_of(const uint8_t *table)
{
    struct nmt_unwind_tables bounds = {.start = table, .end = table};
    const uint8_t *checked = table;
    while (check_up_to(&checked, bounds.end + sizeof(uint32_t))) {
        const uint32_t bytes = word_at(bounds.end);
        if (bytes < sizeof(uint32_t) || bytes > LONGEST_ENTRY_BYTES ||
            !check_up_to(&checked, bounds.end + sizeof(uint32_t) + bytes))
            break;
        bounds.end += sizeof(uint32_t) + bytes;
        const uint32_t cie_distance = word_at(table + sizeof(uint32_t));
        if (cie_distance != 0) {
            const uint8_t *cie =
                (const uint8_t *)((uintptr_t)table + sizeof(uint32_t) - cie_distance);
            bounds.start = cie < table && nmt_are_bytes_readable(cie, table) ? cie : table;
            break;
        }
    }
    return bounds;
}

void nmt_unwind_table_visit(const void *table, void (*take)(const struct nmt_unwind_entry *entry))
{
    const struct nmt_unwind_tables bounds = bounds_of(table);
    struct cursor section = {table, bounds.end, false};
    for (struct nmt_fde fde; nmt_eh_frame_next(&bounds, &section, &fde);)
        take(&(struct nmt_unwind_entry){
            {fde.first_pc, fde.first_pc + fde.code_bytes},
            {fde.common_start, (size_t)(fde.common_program.end - fde.common_start)},
            {fde.program.at, cursor_left(&fde.program)},
        });
}
