/* A loaded module's dynamic symbols and imports, read in place.
 *
 * dlsym() takes the loader's lock, clears a pending dlerror() and allocates when it fails, so a
 * hook cannot call it. Nothing here does any of that. The caller keeps the module loaded. */
#ifndef NMT_OS_LINUX_DYNAMIC_H
#define NMT_OS_LINUX_DYNAMIC_H

#include "os/os.h"

#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nmt_dynamic {
    const struct link_map *map;
    const char *soname; /* "" if it has none */
    const char *strings;
    Elf64_Sym *symbols;
    const Elf64_Half *versions;
    const uint32_t *gnu_hash, *sysv_hash;
    struct nmt_relocations {
        const Elf64_Rela *first, *end;
    } relocations[2]; /* of data, without the leading relative ones; of the PLT */
};

struct nmt_dynamic nmt_dynamic_of(const struct link_map *map);

/* The module that holds address. NULL also if that is not relocated yet. */
const struct link_map *nmt_link_map_at(const void *address);

/* The same for a module that dl_iterate_phdr() shows. NULL also if it has no dynamic section. */
const struct link_map *nmt_link_map_of(const struct dl_phdr_info *module);

/* The loader's own copy, since a module need not map its headers. Empty if it cannot be found. */
struct nmt_program_headers {
    const Elf64_Phdr *first, *end;
} nmt_program_headers_of(const struct link_map *map);

/* From the start of its first executable segment to the end of its last. */
struct nmt_range nmt_code_of(const struct link_map *map);

/* The module's definition of name, in its default version if it has one, or NULL. */
Elf64_Sym *nmt_dynamic_symbol(const struct nmt_dynamic *module, const char *name);

/* What an import of name would be bound to if it were looked up in this module alone, or NULL. */
void *nmt_dynamic_address(const struct nmt_dynamic *module, const char *name);

/* A word that the loader fills with the address of a function in any module. */
struct nmt_import {
    const char *name;
    void **slot;
    uint32_t relocation_type;
};

typedef void nmt_import_visitor(const struct nmt_dynamic *module, struct nmt_import import,
                                void *context);
void nmt_dynamic_visit_imports(const struct nmt_dynamic *module, nmt_import_visitor *visit,
                               void *context);

/* Pages that were made writable, and the protection that they get back. */
struct nmt_unprotected {
    uintptr_t start, bytes;
    int protection;
};

/* Makes the segment, or the RELRO part of it, that holds address writable. If that fails it
 * returns false, and there is nothing to undo. Neither function changes errno. */
bool nmt_dynamic_unprotect(const struct nmt_dynamic *module, const void *address,
                           struct nmt_unprotected *pages);
void nmt_dynamic_protect(const struct nmt_unprotected *pages);

/* Changes an import's slot with one atomic store. */
bool nmt_dynamic_rebind(const struct nmt_dynamic *module, void **slot, void *address);

#endif
