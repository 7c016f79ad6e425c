#include "report/symbols/x86_64/code_file.h"

#include "arch/common/eh_frame.h"
#include "report/collections.h"

#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct import {
    uint64_t slot;
    const char *name;
};

struct nmt_code_file {
    const uint8_t *image;
    size_t image_bytes;
    NMT_ARRAY(GElf_Phdr) segments;
    struct nmt_unwind_tables tables;
    struct nmt_index_entry *index; /* the tables', if the file has none */
    uintptr_t bias; /* takes a virtual address to where the tables believe it to be */
    Elf *elf;
    Elf_Data *symbols, *gnu_hash;
    size_t symbol_names; /* a section */
    NMT_ARRAY(GElf_Shdr) plt_sections;
    NMT_ARRAY(struct import) imports; /* by slot */
};

static const GElf_Phdr *segment_at(const struct nmt_code_file *file, uint64_t address)
{
    NMT_EACH (segment, file->segments) {
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

struct nmt_code_bytes nmt_code_file_bytes(const struct nmt_code_file *file, uint64_t address)
{
    const GElf_Phdr *segment = segment_at(file, address);
    if (segment == NULL)
        return (struct nmt_code_bytes){file->image, 0};
    uint64_t offset = address - segment->p_vaddr;
    return (struct nmt_code_bytes){file->image + segment->p_offset + offset,
                                   segment->p_filesz - offset};
}

static void place_tables(struct nmt_code_file *file, const GElf_Phdr *holder)
{
    const uint8_t *start = file->image + holder->p_offset;
    file->tables = (struct nmt_unwind_tables){.start = start, .end = start + holder->p_filesz};
    file->bias = (uintptr_t)start - holder->p_vaddr;
}

/* For a file without .eh_frame_hdr. */
static bool make_index(struct nmt_code_file *file, const GElf_Phdr *holder, const GElf_Phdr *code)
{
    place_tables(file, holder);
    struct nmt_unwind_tables searched = file->tables;
    searched.code_start = code->p_vaddr + file->bias;
    searched.code_end = searched.code_start + code->p_filesz;
    const uint8_t *first = searched.start;
    size_t count = nmt_eh_frame_index(&searched, &first, NULL, 0);
    if (count == 0 || (file->index = calloc(count, sizeof *file->index)) == NULL)
        return false;
    nmt_eh_frame_index(&searched, &first, file->index, count);
    file->tables.index = file->index;
    file->tables.index_count = count;
    return true;
}

static bool find_unindexed_tables(struct nmt_code_file *file)
{
    const GElf_Phdr *code = NULL;
    NMT_EACH (segment, file->segments) {
        if ((segment->p_flags & PF_X) && (code == NULL || segment->p_filesz > code->p_filesz))
            code = segment;
    }
    NMT_EACH (holder, file->segments) {
        if (code != NULL && make_index(file, holder, code))
            return true;
    }
    return false;
}

static bool read_segments(struct nmt_code_file *file, Elf *elf)
{
    uint64_t header = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            header = segment.p_vaddr;
        if (segment.p_type == PT_LOAD && segment.p_offset <= file->image_bytes &&
            segment.p_filesz <= file->image_bytes - segment.p_offset &&
            !nmt_array_push(&file->segments, segment))
            return false;
    }
    const GElf_Phdr *holder = header != 0 ? segment_at(file, header) : NULL;
    if (holder == NULL)
        return find_unindexed_tables(file);
    place_tables(file, holder);
    file->tables.eh_frame_hdr = file->tables.start + (header - holder->p_vaddr);
    return true;
}

static bool find_symbols(struct nmt_code_file *file, Elf *elf)
{
    file->elf = elf;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL)
            return false;
        if (header.sh_type == SHT_GNU_HASH)
            file->gnu_hash = elf_getdata(section, NULL);
        if (header.sh_type == SHT_DYNSYM) {
            file->symbols = elf_getdata(section, NULL);
            file->symbol_names = header.sh_link;
        }
    }
    return true;
}

/* NULL past the last one. */
static const char *read_symbol(const struct nmt_code_file *file, size_t index, GElf_Sym *symbol)
{
    if (index > INT_MAX || gelf_getsym(file->symbols, (int)index, symbol) == NULL)
        return NULL;
    return elf_strptr(file->elf, file->symbol_names, symbol->st_name);
}

/* From the end, since linkers put the relative relocations first, and those can be millions. */
static void read_imports(struct nmt_code_file *file, Elf_Data *relocations)
{
    size_t count = relocations != NULL ? relocations->d_size / sizeof(GElf_Rela) : 0;
    for (GElf_Rela entry; count > 0 && gelf_getrela(relocations, (int)--count, &entry) != NULL;) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        if (type == R_X86_64_RELATIVE)
            return;
        if (type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT)
            continue;
        const char *name = read_symbol(file, GELF_R_SYM(entry.r_info), &(GElf_Sym){0});
        if (!nmt_array_push(&file->imports, (struct import){entry.r_offset, name}))
            return;
    }
}

static int compare_imports(const void *a, const void *b)
{
    uint64_t left = ((const struct import *)a)->slot, right = ((const struct import *)b)->slot;
    return (left > right) - (left < right);
}

/* Only its section tells a PLT stub from a function that does nothing but call an import. */
static bool read_sections(struct nmt_code_file *file, Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0 || names == SHN_UNDEF)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) == NULL)
            return false;
        if (header.sh_type == SHT_RELA)
            read_imports(file, elf_getdata(section, NULL));
        const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
        bool is_plt = strncmp(name, ".plt", strlen(".plt")) == 0 || strcmp(name, ".iplt") == 0;
        if (is_plt && !nmt_array_push(&file->plt_sections, header))
            return false;
    }
    nmt_array_sort(&file->imports, compare_imports);
    return true;
}

struct nmt_code_file *nmt_code_file_open(Elf *elf)
{
    GElf_Ehdr header;
    if (gelf_getehdr(elf, &header) == NULL || header.e_machine != EM_X86_64 ||
        gelf_getclass(elf) != ELFCLASS64)
        return NULL;
    struct nmt_code_file *file = calloc(1, sizeof *file);
    if (file == NULL)
        return NULL;
    file->image = (const uint8_t *)elf_rawfile(elf, &file->image_bytes);
    if (file->image == NULL || !read_segments(file, elf) || !find_symbols(file, elf) ||
        !read_sections(file, elf)) {
        nmt_code_file_close(file);
        return NULL;
    }
    return file;
}

void nmt_code_file_close(struct nmt_code_file *file)
{
    free(file->segments.at);
    free(file->plt_sections.at);
    free(file->imports.at);
    free(file->index);
    free(file);
}

struct nmt_function nmt_code_file_function(const struct nmt_code_file *file, uint64_t address)
{
    struct nmt_fde fde;
    if (!nmt_eh_frame_find(&file->tables, address + file->bias, &fde))
        return (struct nmt_function){0};
    uint64_t start = fde.first_pc - file->bias;
    return (struct nmt_function){start, start + fde.code_bytes, fde.is_signal_frame};
}

struct nmt_rule nmt_code_file_rule(const struct nmt_code_file *file, uint64_t address)
{
    return nmt_cfi_rule(&file->tables, address + file->bias);
}

const char *nmt_code_file_import(const struct nmt_code_file *file, uint64_t slot)
{
    if (file->imports.count == 0)
        return NULL;
    const struct import *found = bsearch(&(struct import){.slot = slot}, file->imports.at,
                                         file->imports.count, sizeof *found, compare_imports);
    return found != NULL ? found->name : NULL;
}

bool nmt_code_file_in_plt(const struct nmt_code_file *file, uint64_t address)
{
    NMT_EACH (section, file->plt_sections) {
        if (address - section->sh_addr < section->sh_size)
            return true;
    }
    return false;
}

/* Beyond the table, a value that ends any chain. */
static uint32_t hash_word(const Elf_Data *table, size_t index)
{
    return index < table->d_size / sizeof(uint32_t) ? ((const uint32_t *)table->d_buf)[index] : 1;
}

/* Folds one more symbol into what has been found for a name. */
static uint64_t consider(const struct nmt_code_file *file, size_t index, const char *name,
                         uint64_t found)
{
    GElf_Sym symbol;
    const char *own_name = read_symbol(file, index, &symbol);
    if (own_name == NULL || symbol.st_shndx == SHN_UNDEF || strcmp(own_name, name) != 0)
        return found;
    bool is_sole = found == 0 || found == symbol.st_value;
    return is_sole && GELF_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC ? symbol.st_value
                                                                    : NMT_AMBIGUOUS_EXPORT;
}

uint64_t nmt_code_file_export(struct nmt_code_file *file, struct nmt_symbol_name name)
{
    const Elf_Data *table = file->gnu_hash;
    uint64_t found = 0;
    if (table == NULL || hash_word(table, 0) == 0) /* searching all symbols would take too long */
        return file->symbols != NULL ? NMT_AMBIGUOUS_EXPORT : 0;
    size_t bucket_count = hash_word(table, 0), buckets = 4 + 2 * (size_t)hash_word(table, 2);
    size_t chain = buckets + bucket_count - hash_word(table, 1);
    for (size_t index = hash_word(table, buckets + name.gnu_hash % bucket_count); index != 0;
         index++) {
        uint32_t link = hash_word(table, chain + index);
        if ((link | 1) == (name.gnu_hash | 1))
            found = consider(file, index, name.text, found);
        if (link & 1)
            break;
    }
    return found;
}
