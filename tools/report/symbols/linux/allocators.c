#include "report/symbols/allocators.h"

#include "ledger/layout.h"
#include "report/files.h"
#include "report/symbols/elf_files.h"
#include "report/symbols/image.h"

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

/* Every message is at least STRIDE + 7 bytes long, so it covers one of the words that lie STRIDE
 * bytes apart. Looking only at those makes one pass, as fast as memory. */
enum { STRIDE = 12, WORD_HASH_BITS = 13 };

static size_t hash_of_word(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word * UINT64_C(0x9e3779b97f4a7c15) >> (64 - WORD_HASH_BITS);
}

static bool covers(const char *text, const char *data, size_t bytes, size_t at)
{
    for (size_t offset = 0; offset < STRIDE && offset <= at; offset++)
        if (memcmp(data + at, text + offset, sizeof(uint64_t)) == 0 &&
            strlen(text) <= bytes - (at - offset) &&
            memcmp(data + at - offset, text, strlen(text)) == 0)
            return true;
    return false;
}

static unsigned find_messages(const char *data, size_t bytes)
{
    char texts[NMT_FAMILIES][64];
    uint8_t families_by_word[1 << WORD_HASH_BITS] = {0};
    for (int family = 0; family < NMT_FAMILIES; family++) {
        snprintf(texts[family], sizeof texts[family], "%s%s", messages[family][0],
                 messages[family][1]);
        for (size_t offset = 0; offset < STRIDE; offset++)
            families_by_word[hash_of_word(texts[family] + offset)] |= 1u << family;
    }
    unsigned found = 0;
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes; at += STRIDE)
        for (unsigned left = families_by_word[hash_of_word(data + at)]; left != 0; left &= left - 1)
            if (covers(texts[__builtin_ctz(left)], data, bytes, at))
                found |= left & -left;
    return found;
}

static Elf_Data contents_of(Elf *elf, const char *section)
{
    const Elf_Data *data = elf_rawdata(nmt_elf_section(elf, section), NULL);
    return data != NULL && data->d_buf != NULL ? *data : (Elf_Data){.d_buf = ""};
}

/* Each of these allocators has a cache for each thread, and must learn when that ends. Most large
 * files need not be read at all. */
unsigned nmt_elf_families(Elf *elf)
{
    static const char needed[] = "pthread_key_create";
    const Elf_Data imports = contents_of(elf, ".dynstr");
    if (memmem(imports.d_buf, imports.d_size, needed, sizeof needed) == NULL)
        return 0;
    const Elf_Data constants = contents_of(elf, ".rodata");
    return find_messages(constants.d_buf, constants.d_size);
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
