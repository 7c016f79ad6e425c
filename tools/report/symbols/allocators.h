/* Recognises the allocators that programs embed, in files that may be stripped. */
#ifndef NMT_REPORT_SYMBOLS_ALLOCATORS_H
#define NMT_REPORT_SYMBOLS_ALLOCATORS_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

enum nmt_family { NMT_JEMALLOC, NMT_TCMALLOC, NMT_MIMALLOC, NMT_TBBMALLOC, NMT_FAMILIES };

extern const char *const nmt_family_names[NMT_FAMILIES];

/* A bit for each family whose messages the file holds. */
unsigned nmt_elf_families(Elf *elf);

/* Whether it is a library that exports an allocator under names that the shim interposes. */
bool nmt_elf_is_shared_allocator(Elf *elf);

/* Its nmt_module_key(). */
uint64_t nmt_elf_key(Elf *elf);

/* Calls visit for each function that a table of this type defines. False if there is no table. */
bool nmt_elf_each_function(Elf *elf, GElf_Word table_type,
                           void (*visit)(const char *name, const GElf_Sym *symbol, void *context),
                           void *context);

#endif
