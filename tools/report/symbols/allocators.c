#include "report/symbols/allocators.h"

#include "ledger/layout.h"
#include "report/files.h"
#include "report/symbols/elf_files.h"

#include <stdio.h>
#include <string.h>

const char *const nmt_family_names[NMT_FAMILIES] = {"jemalloc", "tcmalloc", "mimalloc",
                                                    "TBB allocator"};

/* In two halves, or nmt would find them in itself. */
static const char *const messages[NMT_FAMILIES][2] = {
    [NMT_JEMALLOC] = {"<jemalloc>: ", "Malformed conf string"},
    [NMT_TCMALLOC] = {" MiB) Bytes in ", "central cache freelist"},
    [NMT_MIMALLOC] = {"mimalloc: ", "warning: "},
    [NMT_TBBMALLOC] = {"TBB_MALLOC_", "USE_HUGE_PAGES"},
};

unsigned nmt_elf_families(Elf *elf)
{
    const Elf_Data *constants = elf_rawdata(nmt_elf_section(elf, ".rodata"), NULL);
    unsigned families = 0;
    for (int family = 0; family < NMT_FAMILIES && constants && constants->d_buf; family++) {
        char text[64];
        int length = snprintf(text, sizeof text, "%s%s", messages[family][0], messages[family][1]);
        if (memmem(constants->d_buf, constants->d_size, text, (size_t)length) != NULL)
            families |= 1u << family;
    }
    return families;
}

bool nmt_elf_each_function(Elf *elf, GElf_Word table_type,
                           void (*visit)(const char *name, const GElf_Sym *symbol, void *context),
                           void *context)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != table_type)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
            const char *name =
                GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF
                    ? elf_strptr(elf, header.sh_link, symbol.st_name)
                    : NULL;
            if (name != NULL)
                visit(name, &symbol, context);
        }
        return true;
    }
    return false;
}

static void note_if_interposed(const char *name, const GElf_Sym *symbol, void *found)
{
    static const char *const names[] = {"malloc", "mallocx", "tc_malloc", "mi_malloc",
                                        "scalable_malloc"};
    (void)symbol;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        *(bool *)found |= strcmp(name, names[i]) == 0;
}

bool nmt_elf_is_shared_allocator(Elf *elf)
{
    bool found = false;
    nmt_elf_each_function(elf, SHT_DYNSYM, note_if_interposed, &found);
    return found;
}

static bool starts_with_entry(const char *function)
{
    static const char *const starts[] = {"operator new", "tc_",    "mi_",
                                         "scalable_",    "_rjem_", "je_"};
    static const char *const names[] = {"malloc",   "calloc",  "realloc", "aligned_alloc",
                                        "memalign", "valloc",  "pvalloc", "posix_memalign",
                                        "mallocx",  "rallocx", "xallocx"};
    for (size_t i = 0; i < NMT_COUNT_OF(starts); i++)
        if (nmt_has_prefix(function, starts[i]))
            return true;
    const size_t length = strcspn(function, " ");
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (strlen(names[i]) == length && nmt_has_prefix(function, names[i]))
            return true;
    return strstr(function, "_je_") != NULL;
}

bool nmt_is_allocator_entry(const char *function)
{
    const char *other = strstr(function, " or "); /* it has several names */
    return starts_with_entry(function) ||
           (other != NULL && starts_with_entry(other + strlen(" or ")));
}

uint64_t nmt_elf_key(Elf *elf)
{
    size_t count = 0;
    const Elf64_Phdr *headers = elf64_getphdr(elf);
    return headers != NULL && elf_getphdrnum(elf, &count) == 0
               ? nmt_module_key(headers, count * sizeof *headers)
               : 0;
}
