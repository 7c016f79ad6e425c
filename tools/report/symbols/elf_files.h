/* Opens the very file that a process had loaded, and its separate debug file. None is used unless
 * it proves to be the same build. */
#ifndef NMT_REPORT_SYMBOLS_ELF_FILES_H
#define NMT_REPORT_SYMBOLS_ELF_FILES_H

#include "report/symbols/debuginfod.h"
#include "report/symbols/places.h"

#include <elfutils/libdw.h>

/* Any Elf may be NULL. */
struct nmt_elf_files {
    Elf *binary, *debug;
    Elf *embedded; /* the symbols in the binary's .gnu_debugdata */
    char *embedded_image;
    Elf *described;                              /* the one that has DWARF, or NULL */
    int described_fd;                            /* open until nmt_elf_files_dwarf() */
    char dwarf_key[2 * NMT_BUILD_ID_BYTES + 24]; /* names that DWARF for good, unless "" */
    Dwarf *dwarf;
    bool changed; /* another build has taken the binary's place */
    /* Sentences for the report, if any: on a debug file that was of no use, and on the servers. */
    char *note;
    char server_note[NMT_DEBUGINFOD_TROUBLE_BYTES];
};

struct nmt_elf_files nmt_elf_files_open(const struct nmt_file_identity *identity,
                                        struct nmt_loader loader);
/* A descriptor of the binary alone, or -1. */
int nmt_elf_files_find_binary(const struct nmt_file_identity *identity, struct nmt_loader loader);
void nmt_elf_files_close(struct nmt_elf_files *files);

/* NULL if there is none that has contents. */
Elf_Scn *nmt_elf_section(Elf *elf, const char *wanted);

/* Sets the note, unless there is one. */
void nmt_elf_files_note(struct nmt_elf_files *files, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Unpacks the DWARF on the first call. NULL if there is none. */
Dwarf *nmt_elf_files_dwarf(struct nmt_elf_files *files);

#endif
