/* Source lines and inlined calls, from DWARF. */
#ifndef NMT_REPORT_SYMBOLS_DEBUG_INFO_H
#define NMT_REPORT_SYMBOLS_DEBUG_INFO_H

#include "report/symbols/elf_files.h"

/* Zeroed but for the first two at first; the rest is filled on demand. */
struct nmt_debug_info {
    struct nmt_elf_files *files;
    const char *path; /* of the module */
    Dwarf *dwarf;
    int64_t spent_ns;
    NMT_ARRAY(struct nmt_unit_range) ranges; /* by unit */
    NMT_ARRAY(struct nmt_function_name) names;
    struct nmt_row_index name_index;
};

/* Gives frames to each place that the debug information covers. */
void nmt_debug_info_find(struct nmt_debug_info *info, struct nmt_place *places, size_t count,
                         struct nmt_findings *findings);
void nmt_debug_info_free(struct nmt_debug_info *info);

#endif
