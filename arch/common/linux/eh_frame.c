/* The formats are those of the Linux Standard Base, "Exception Frames". Addresses that come from
 * the tables stay integers until cursor_at() has checked them. */
#include "arch/common/eh_frame.h"

#include "cpu.h"

#include <dwarf.h>

enum {
    HEADER_VERSION = 1,
    FORMAT_MASK = 0x0f,
    INDEX_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, /* the one that linkers write */
};

NMT_INLINE struct cursor cursor_at(const struct nmt_unwind_tables *tables, uintptr_t address)
{
    uintptr_t offset = address - (uintptr_t)tables->start;
    struct cursor cursor = {tables->start, tables->end, false};
    cursor_take(&cursor, offset);
    return cursor;
}

NMT_INLINE uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    if (NMT_LIKELY((encoding & FORMAT_MASK) == DW_EH_PE_sdata4))
        return (uint64_t)(int32_t)cursor_fixed(cursor, 4);
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_udata4:
        return cursor_fixed(cursor, 4);
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_fixed(cursor, 8);
    case DW_EH_PE_udata2:
        return cursor_fixed(cursor, 2);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_fixed(cursor, 2);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb(cursor);
    default:
        return cursor_fail(cursor);
    }
}

uintptr_t nmt_eh_frame_pointer(struct cursor *cursor, uint8_t encoding)
{
    uintptr_t position = (uintptr_t)cursor->at;
    switch (encoding & ~FORMAT_MASK) {
    case DW_EH_PE_pcrel:
        return position + read_number(cursor, encoding);
    case DW_EH_PE_absptr:
        return read_number(cursor, encoding);
    default:
        return cursor_fail(cursor);
    }
}

/* The body of the next entry. That of the terminator is empty. */
NMT_INLINE struct cursor take_entry(struct cursor *section)
{
    uint64_t bytes = cursor_fixed(section, 4);
    return cursor_take(section, bytes == UINT32_MAX ? cursor_fixed(section, 8) : bytes);
}

/* Each letter after the 'z' says what comes next in the data. */
static bool read_augmentation(const char *letters, struct cursor data, struct nmt_fde *fde)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            fde->pointer_encoding = cursor_byte(&data);
        else if (*letters == 'S')
            fde->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_byte(&data);
        else if (*letters == 'P')
            read_number(&data, cursor_byte(&data));
        else if (*letters != 'B' && *letters != 'G') /* Arm's second key, and tagged frames */
            break;
    }
    return !data.failed;
}

static bool read_cie(struct cursor section, struct nmt_fde *fde, bool *is_augmented)
{
    fde->common_start = section.at;
    struct cursor cie = take_entry(&section);
    uint64_t id = cursor_fixed(&cie, 4);
    uint8_t version = cursor_byte(&cie);
    const char *letters = (const char *)cie.at;
    while (cursor_byte(&cie)) {
    }
    fde->code_factor = cursor_uleb(&cie);
    fde->data_factor = cursor_sleb(&cie);
    if (cursor_uleb(&cie) != NMT_DWARF_RA || id != 0 || (version != 1 && version != 3))
        return false;

    fde->pointer_encoding = DW_EH_PE_absptr;
    fde->is_signal_frame = false;
    *is_augmented = letters[0] == 'z';
    bool understood =
        *is_augmented ? read_augmentation(letters + 1, cursor_take(&cie, cursor_uleb(&cie)), fde)
                      : letters[0] == '\0';
    fde->common_program = cie;
    return understood;
}

/* False unless entry is a well-formed FDE. */
static bool read_fde(const struct nmt_unwind_tables *tables, struct cursor entry,
                     struct nmt_fde *fde)
{
    uintptr_t position = (uintptr_t)entry.at;
    uint64_t cie_distance = cursor_fixed(&entry, 4);
    bool is_augmented;
    if (!cie_distance || !read_cie(cursor_at(tables, position - cie_distance), fde, &is_augmented))
        return false;
    fde->first_pc = nmt_eh_frame_pointer(&entry, fde->pointer_encoding);
    fde->code_bytes = read_number(&entry, fde->pointer_encoding);
    if (is_augmented)
        cursor_take(&entry, cursor_uleb(&entry));
    fde->program = entry;
    return !entry.failed;
}

static bool covers(const struct nmt_fde *fde, uintptr_t pc)
{
    return pc - fde->first_pc < fde->code_bytes;
}

bool nmt_eh_frame_next(const struct nmt_unwind_tables *tables, struct cursor *section,
                       struct nmt_fde *fde)
{
    for (;;) {
        fde->start = section->at;
        struct cursor entry = take_entry(section);
        if (cursor_left(&entry) == 0)
            return false;
        if (read_fde(tables, entry, fde))
            return true;
    }
}

const uint8_t *nmt_eh_frame_seek(const uint8_t *at, const uint8_t *end)
{
    enum { ID_AT = 4, VERSION_AT = 8, LEAST_CIE_BYTES = 13 };
    struct nmt_fde fde;
    bool is_augmented;
    for (at += -(uintptr_t)at % sizeof(uint32_t); end - at >= LEAST_CIE_BYTES;
         at += sizeof(uint32_t))
        if ((at[VERSION_AT] | 2) == 3 && at[ID_AT] == 0 &&
            read_cie((struct cursor){at, end, false}, &fde, &is_augmented))
            return at;
    return NULL;
}

bool nmt_eh_frame_parse(const struct nmt_unwind_entry *entry, struct nmt_fde *fde)
{
    const struct nmt_unwind_part common = entry->common, program = entry->program;
    fde->first_pc = entry->code.start;
    fde->code_bytes = entry->code.end - entry->code.start;
    fde->program = (struct cursor){program.start, program.start + program.bytes, false};
    return read_cie((struct cursor){common.start, common.start + common.bytes, false}, fde,
                    &(bool){false});
}

/* The last entry that starts at or before the offset, or else the first. The index of a large
 * library is far out of cache, so both possible next probes are fetched ahead. */
static const struct nmt_index_entry *search_index(const struct nmt_index_entry *first, size_t count,
                                                  intptr_t pc_offset)
{
    while (count > 1) {
        size_t half = count / 2;
        count -= half;
        __builtin_prefetch(&first[count / 2]);
        __builtin_prefetch(&first[half + count / 2]);
        first += first[half].first_pc <= pc_offset ? half : 0;
    }
    return first;
}

/* A linker leaves the index out when one of its inputs has tables that it cannot parse. */
NMT_COLD static bool search_section(const struct nmt_unwind_tables *tables, uintptr_t eh_frame,
                                    uintptr_t pc, struct nmt_fde *fde)
{
    struct cursor section = cursor_at(tables, eh_frame);
    while (nmt_eh_frame_next(tables, &section, fde))
        if (covers(fde, pc))
            return true;
    return false;
}

NMT_INLINE bool find_by_index(const struct nmt_unwind_tables *tables,
                              const struct nmt_index_entry *index, size_t count, uintptr_t base,
                              uintptr_t pc, struct nmt_fde *fde)
{
    const struct nmt_index_entry *found = search_index(index, count, (intptr_t)(pc - base));
    struct cursor section = cursor_at(tables, base + (uintptr_t)found->fde);
    return read_fde(tables, take_entry(&section), fde) && covers(fde, pc);
}

bool nmt_eh_frame_find(const struct nmt_unwind_tables *tables, uintptr_t pc, struct nmt_fde *fde)
{
    if (tables->index != NULL)
        return find_by_index(tables, tables->index, tables->index_count, (uintptr_t)tables->start,
                             pc, fde);
    uintptr_t base = (uintptr_t)tables->eh_frame_hdr;
    struct cursor header = cursor_at(tables, base);
    if (cursor_byte(&header) != HEADER_VERSION)
        return false;
    uint8_t eh_frame_encoding = cursor_byte(&header);
    uint8_t count_encoding = cursor_byte(&header);
    uint8_t index_encoding = cursor_byte(&header);
    uintptr_t eh_frame = nmt_eh_frame_pointer(&header, eh_frame_encoding);
    if (count_encoding == DW_EH_PE_omit || index_encoding != INDEX_ENCODING)
        return !header.failed && search_section(tables, eh_frame, pc, fde);

    uint64_t count = read_number(&header, count_encoding);
    if (count == 0 || count > cursor_left(&header) / sizeof(struct nmt_index_entry))
        return false;
    return find_by_index(tables, (const struct nmt_index_entry *)header.at, count, base, pc, fde);
}
