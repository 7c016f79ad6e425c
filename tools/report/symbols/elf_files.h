/* Finds the very file that a process had loaded, and its separate debug file. Only local files
 * are tried, and none is used unless it proves to be the same build. */
#ifndef NMT_REPORT_SYMBOLS_ELF_FILES_H
#define NMT_REPORT_SYMBOLS_ELF_FILES_H

#include "report/symbols/places.h"

#include <elfutils/libdw.h>
#include <sys/types.h>

#define NMT_BUILD_ID_BYTES 32 /* longer ones are compared by this much */

struct nmt_file_identity {
    const char *path;
    char build_id[2 * NMT_BUILD_ID_BYTES + 1]; /* hexadecimal, or "" */
    uint64_t file_bytes, modified_unix_ns;     /* these stand in for a missing build id */
};

/* Either Elf may be NULL. */
struct nmt_elf_files {
    Elf *binary, *debug;
    Elf *described;                              /* the one that has DWARF, or NULL */
    int described_fd;                            /* open until nmt_elf_files_dwarf() */
    char dwarf_key[2 * NMT_BUILD_ID_BYTES + 24]; /* names that DWARF for good, unless "" */
    Dwarf *dwarf;
    bool changed; /* another build has taken the binary's place */
};

void nmt_build_id_text(char text[2 * NMT_BUILD_ID_BYTES + 1], const uint8_t *id, size_t bytes);

/* live_pid, unless 0, is a process that has the file loaded, perhaps in another mount namespace. */
struct nmt_elf_files nmt_elf_files_open(const struct nmt_file_identity *identity, pid_t live_pid);
void nmt_elf_files_close(struct nmt_elf_files *files);

/* Unpacks the DWARF on the first call. NULL if there is none. */
Dwarf *nmt_elf_files_dwarf(struct nmt_elf_files *files);

/* Sets the symbol of each place that lies within a function's stated extent. */
void nmt_elf_find_symbols(const struct nmt_elf_files *files, struct nmt_place *places,
                          size_t count);

#endif
