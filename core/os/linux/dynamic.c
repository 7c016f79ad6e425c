#include "os/linux/dynamic.h"

#include "base/compiler.h"
#include "os/linux/syscall.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#define VERSION_HIDDEN 0x8000

static uintptr_t distance(uintptr_t one, uintptr_t other)
{
    return NMT_MAX(one, other) - NMT_MIN(one, other);
}

/* The loader relocates a dynamic section in place, unless it is read-only, as in the vDSO. That may
 * be linked above where it lies, as gVisor's is, so the nearer of the two readings is right. */
static void *table_at(const struct link_map *map, Elf64_Addr address)
{
    if (address == 0)
        return NULL;
    const uintptr_t section = (uintptr_t)map->l_ld, moved = address + map->l_addr;
    return (void *)(distance(moved, section) < distance(address, section) ? moved : address);
}

static struct nmt_relocations relocations_at(const Elf64_Rela *table, size_t skipped, size_t bytes)
{
    if (table == NULL)
        return (struct nmt_relocations){NULL, NULL};
    return (struct nmt_relocations){table + skipped, table + bytes / sizeof *table};
}

struct nmt_dynamic nmt_dynamic_of(const struct link_map *map)
{
    struct nmt_dynamic module = {.map = map, .soname = ""};
    Elf64_Xword values[DT_JMPREL + 1] = {0};
    size_t relative_count = 0;
    for (const Elf64_Dyn *entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        if ((Elf64_Xword)entry->d_tag < NMT_COUNT_OF(values))
            values[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_GNU_HASH)
            module.gnu_hash = table_at(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_VERSYM)
            module.versions = table_at(map, entry->d_un.d_ptr);
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = entry->d_un.d_val;
    }
    module.strings = table_at(map, values[DT_STRTAB]);
    module.symbols = table_at(map, values[DT_SYMTAB]);
    module.sysv_hash = table_at(map, values[DT_HASH]);
    if (module.strings != NULL)
        module.soname = module.strings + values[DT_SONAME];
    module.relocations[0] =
        relocations_at(table_at(map, values[DT_RELA]), relative_count, values[DT_RELASZ]);
    module.relocations[1] =
        relocations_at(table_at(map, values[DT_JMPREL]), 0, values[DT_PLTRELSZ]);
    return module;
}

const struct link_map *nmt_link_map_of(const struct dl_phdr_info *module)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            return nmt_link_map_at(
                (const void *)(module->dlpi_addr + module->dlpi_phdr[i].p_vaddr));
    return NULL;
}

/* Not strcmp(), which a sanitizer may have replaced with one that does not work yet. */
static bool is_same_name(const char *left, const char *right)
{
    for (; *left == *right; left++, right++)
        if (*left == '\0')
            return true;
    return false;
}

/* Keeps the better of found and the symbol at index. An undefined symbol can have a value: the PLT
 * entry that stands for it in a non-PIE program. */
static void consider(const struct nmt_dynamic *module, uint32_t index, const char *name,
                     Elf64_Sym **found)
{
    Elf64_Sym *symbol = &module->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_value == 0 ||
        !is_same_name(module->strings + symbol->st_name, name))
        return;
    if (*found == NULL || module->versions == NULL || !(module->versions[index] & VERSION_HIDDEN))
        *found = symbol;
}

static Elf64_Sym *find_by_gnu_hash(const struct nmt_dynamic *module, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (unsigned char)*letter;

    uint32_t bucket_count = module->gnu_hash[0];
    uint32_t first_hashed = module->gnu_hash[1];
    size_t filter_words = module->gnu_hash[2];
    const uint32_t *buckets = module->gnu_hash + 4 + 2 * filter_words;
    const uint32_t *chain = buckets + bucket_count;
    Elf64_Sym *found = NULL;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index != 0; index++) {
        uint32_t link = chain[index - first_hashed]; /* the hash; its low bit ends the chain */
        if ((link | 1) == (hash | 1))
            consider(module, index, name, &found);
        if (link & 1)
            break;
    }
    return found;
}

Elf64_Sym *nmt_dynamic_symbol(const struct nmt_dynamic *module, const char *name)
{
    if (module->gnu_hash != NULL)
        return find_by_gnu_hash(module, name);
    uint32_t symbol_count = module->sysv_hash != NULL ? module->sysv_hash[1] : 0;
    Elf64_Sym *found = NULL;
    for (uint32_t index = 1; index < symbol_count; index++)
        consider(module, index, name, &found);
    return found;
}

void *nmt_dynamic_address(const struct nmt_dynamic *module, const char *name)
{
    const Elf64_Sym *symbol = nmt_dynamic_symbol(module, name);
    if (symbol == NULL)
        return NULL;
    uintptr_t address = module->map->l_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP));
    return (void *)address;
}

void nmt_dynamic_visit_imports(const struct nmt_dynamic *module, nmt_import_visitor *visit,
                               void *context)
{
    for (size_t i = 0; i < NMT_COUNT_OF(module->relocations); i++) {
        const struct nmt_relocations *table = &module->relocations[i];
        for (const Elf64_Rela *entry = table->first; entry < table->end; entry++) {
            const Elf64_Sym *symbol = &module->symbols[ELF64_R_SYM(entry->r_info)];
            unsigned type = ELF64_ST_TYPE(symbol->st_info);
            if (symbol->st_name == 0 || type == STT_OBJECT || type == STT_TLS ||
                entry->r_offset % sizeof(void *) != 0)
                continue;
            struct nmt_import import = {module->strings + symbol->st_name,
                                        (void **)(module->map->l_addr + entry->r_offset),
                                        (uint32_t)ELF64_R_TYPE(entry->r_info)};
            visit(module, import, context);
        }
    }
}

struct nmt_range nmt_code_of(const struct link_map *map)
{
    struct nmt_range code = {0};
    struct nmt_program_headers headers = nmt_program_headers_of(map);
    for (const Elf64_Phdr *header = headers.first; header != headers.end; header++) {
        if (header->p_type == PT_LOAD && (header->p_flags & PF_X)) {
            uintptr_t start = map->l_addr + header->p_vaddr;
            code.start = code.end != 0 ? NMT_MIN(code.start, start) : start;
            code.end = NMT_MAX(code.end, start + header->p_memsz);
        }
    }
    return code;
}

/* The pages around address that the loader gave one protection. No bytes if there are none. */
static struct nmt_unprotected pages_around(const struct link_map *map, uintptr_t address)
{
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    struct nmt_unprotected found = {0};
    struct nmt_program_headers headers = nmt_program_headers_of(map);
    for (const Elf64_Phdr *header = headers.first; header != headers.end; header++) {
        uintptr_t start = (map->l_addr + header->p_vaddr) & -page_bytes;
        uintptr_t end = map->l_addr + header->p_vaddr + header->p_memsz;
        if (header->p_type == PT_GNU_RELRO && address >= start && address < (end & -page_bytes))
            return (struct nmt_unprotected){start, (end & -page_bytes) - start, PROT_READ};
        if (header->p_type == PT_LOAD && address >= start && address < end)
            found = (struct nmt_unprotected){start, end - start,
                                             PROT_READ | (header->p_flags & PF_W ? PROT_WRITE : 0) |
                                                 (header->p_flags & PF_X ? PROT_EXEC : 0)};
    }
    return found;
}

/* The system call itself, since mprotect() may be a hook. */
static bool protect(const struct nmt_unprotected *pages, int extra_protection)
{
    if (pages->protection & PROT_WRITE)
        return true;
    return NMT_SYSCALL(SYS_mprotect, pages->start, pages->bytes,
                       pages->protection | extra_protection) == 0;
}

bool nmt_dynamic_unprotect(const struct nmt_dynamic *module, const void *address,
                           struct nmt_unprotected *pages)
{
    *pages = pages_around(module->map, (uintptr_t)address);
    return pages->bytes != 0 && protect(pages, PROT_WRITE);
}

void nmt_dynamic_protect(const struct nmt_unprotected *pages)
{
    protect(pages, 0);
}

bool nmt_dynamic_rebind(const struct nmt_dynamic *module, void **slot, void *address)
{
    struct nmt_unprotected pages;
    if (!nmt_dynamic_unprotect(module, slot, &pages))
        return false;
    atomic_store((void *_Atomic *)slot, address);
    nmt_dynamic_protect(&pages);
    return true;
}
