/* The two kinds of debug information that a PE file may have. Addresses are relative to its base.
 */
#ifndef NMT_REPORT_SYMBOLS_WINDOWS_SOURCES_H
#define NMT_REPORT_SYMBOLS_WINDOWS_SOURCES_H

#include "report/symbols/places.h"

struct nmt_pe_file {
    char path[PATH_MAX];
    char pdb[PATH_MAX]; /* as the linker wrote it, or "" */
    uint64_t base;      /* that it was linked for */
    uint32_t image_bytes;
};

/* Each gives frames to those places that it covers, and that have none yet. */

/* folders has those in which to look for the PDB, between semicolons. False if none is of this
 * build. */
bool nmt_pdb_find(const struct nmt_pe_file *file, const char *folders, struct nmt_place *places,
                  size_t count, struct nmt_findings *findings);
/* Also uses the symbol table that GNU linkers leave. */
void nmt_dwarf_find(const struct nmt_pe_file *file, struct nmt_place *places, size_t count,
                    struct nmt_findings *findings);

/* Gives the place its next frame outwards. file may be NULL. */
void nmt_place_add_frame(struct nmt_place *place, struct nmt_findings *findings,
                         const char *function, const char *file, uint32_t line);

#endif
