#include "arch/x86_64/report/code_file.h"

#include "arch/x86_64/eh_frame.h"
#include "report/collections.h"

#include <gelf.h>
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
    uintptr_t bias; /* takes a virtual address to where the tables believe it to be */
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
        return false;
    const uint8_t *start = file->image + holder->p_offset;
    file->tables = (struct nmt_unwind_tables){.eh_frame_hdr = start + (header - holder->p_vaddr),
                                              .start = start,
                                              .end = start + holder->p_filesz};
    file->bias = (uintptr_t)start - holder->p_vaddr;
    return true;
}

static void read_imports(struct nmt_code_file *file, Elf *elf, Elf_Scn *relocations,
                         Elf_Scn *symbols)
{
    GElf_Shdr symbols_header;
    if (gelf_getshdr(symbols, &symbols_header) == NULL || symbols_header.sh_type != SHT_DYNSYM)
        return;
    Elf_Data *entries = elf_getdata(relocations, NULL), *table = elf_getdata(symbols, NULL);
    GElf_Rela entry;
    for (int i = 0; gelf_getrela(entries, i, &entry) != NULL; i++) {
        uint64_t type = GELF_R_TYPE(entry.r_info);
        GElf_Sym symbol;
        if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
            gelf_getsym(table, (int)GELF_R_SYM(entry.r_info), &symbol) == NULL)
            continue;
        struct import import = {entry.r_offset,
                                elf_strptr(elf, symbols_header.sh_link, symbol.st_name)};
        if (!nmt_array_push(&file->imports, import))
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
            read_imports(file, elf, section, elf_getscn(elf, header.sh_link));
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
    if (gelf_getehdr(elf, &header) == NULL || header.e_machine != EM_X86_64)
        return NULL;
    struct nmt_code_file *file = calloc(1, sizeof *file);
    if (file == NULL)
        return NULL;
    file->image = (const uint8_t *)elf_rawfile(elf, &file->image_bytes);
    if (file->image == NULL || !read_segments(file, elf) || !read_sections(file, elf)) {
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
