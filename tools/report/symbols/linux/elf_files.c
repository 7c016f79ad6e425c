#include "report/symbols/elf_files.h"

#include "base/compiler.h"
#include "report/files.h"
#include "report/symbols/new_mounts.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { MOST_EMBEDDED_BYTES = 256 << 20 };

struct search {
    struct nmt_search base;
    struct nmt_elf_files found;
    GElf_Word debug_crc; /* from the binary's debug link */
    int binary_fd;       /* where only that is wanted */
};

void nmt_elf_files_note(struct nmt_elf_files *files, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (files->note == NULL && vasprintf(&files->note, format, arguments) < 0)
        files->note = NULL;
    va_end(arguments);
}

static bool is_wanted(const struct search *search, Elf *elf, const struct stat *status, bool debug)
{
    const struct nmt_file_identity *identity = search->base.identity;
    char build_id[sizeof identity->build_id];
    nmt_build_id_of(elf, build_id);
    if (identity->build_id[0] != '\0')
        return strcmp(build_id, identity->build_id) == 0;
    if (!debug)
        return (uint64_t)status->st_size == identity->file_bytes &&
               (uint64_t)nmt_timespec_ns(status->st_mtim) == identity->modified_unix_ns;
    size_t bytes = 0;
    const char *image = elf_rawfile(elf, &bytes);
    return image != NULL && crc32_z(0, (const Bytef *)image, bytes) == search->debug_crc;
}

Elf_Scn *nmt_elf_section(Elf *elf, const char *wanted)
{
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        const char *name =
            gelf_getshdr(section, &header) != NULL ? elf_strptr(elf, names, header.sh_name) : NULL;
        if (name != NULL && header.sh_type != SHT_NOBITS && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

static bool has_dwarf(Elf *elf)
{
    return nmt_elf_section(elf, ".debug_info") != NULL ||
           nmt_elf_section(elf, ".zdebug_info") != NULL;
}

/* NULL unless the file is the wanted build. */
static Elf *begin_if_wanted(struct search *search, int fd, bool debug)
{
    struct stat status;
    Elf *elf = fstat(fd, &status) == 0 ? elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL) : NULL;
    const bool is_it = elf_kind(elf) == ELF_K_ELF && is_wanted(search, elf, &status, debug);
    if (is_it && !nmt_new_mounts_leave(fd))
        return elf;
    elf_end(elf);
    return is_it ? elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL) : NULL;
}

/* Takes the descriptor. */
static Elf *open_if_wanted(struct search *search, int fd, bool debug)
{
    Elf *elf = begin_if_wanted(search, fd, debug);
    if (elf == NULL || !has_dwarf(elf)) {
        elf_cntl(elf, ELF_C_FDREAD);
        close(fd);
        return elf;
    }
    search->found.described = elf;
    search->found.described_fd = fd;
    struct stat status;
    if (search->base.identity->build_id[0] != '\0' && fstat(fd, &status) == 0)
        snprintf(search->found.dwarf_key, sizeof search->found.dwarf_key, "%s-%jx",
                 search->base.identity->build_id, (uintmax_t)status.st_size);
    return elf;
}

static bool offer_binary(struct nmt_search *base, int fd, const char *name)
{
    struct nmt_elf_files *found = &((struct search *)base)->found;
    found->binary = open_if_wanted((struct search *)base, fd, false);
    found->changed = found->binary == NULL && (found->changed || name != NULL);
    return found->binary != NULL;
}

static bool offer_descriptor(struct nmt_search *base, int fd, const char *name)
{
    (void)name;
    struct search *search = (struct search *)base;
    Elf *elf = begin_if_wanted(search, fd, false);
    if (elf != NULL)
        search->binary_fd = fd;
    else
        close(fd);
    elf_end(elf);
    return search->binary_fd >= 0;
}

int nmt_elf_files_find_binary(const struct nmt_file_identity *identity, struct nmt_loader loader)
{
    elf_version(EV_CURRENT);
    struct search search = {.base = {identity, loader, offer_descriptor}, .binary_fd = -1};
    nmt_search_binary(&search.base);
    return search.binary_fd;
}

/* One that has only symbols serves until one with DWARF turns up. */
static bool offer_debug_file(struct nmt_search *base, int fd, const char *name)
{
    struct nmt_elf_files *found = &((struct search *)base)->found;
    Elf *elf = open_if_wanted((struct search *)base, fd, true);
    size_t sections = 0;
    if (elf == NULL && name != NULL)
        nmt_elf_files_note(found, "%s is not of the same build as %s, and was passed over.", name,
                           base->identity->path);
    else if (name != NULL && (elf_getshdrnum(elf, &sections) != 0 || sections == 0))
        nmt_elf_files_note(found, "%s is damaged, and was passed over.", name);
    if (found->described != NULL || nmt_elf_section(elf, ".symtab") != NULL) {
        elf_end(found->debug);
        found->debug = elf;
    } else {
        elf_end(elf);
    }
    return found->described != NULL;
}

/* The section is an ELF file of symbols, compressed with xz. */
static void open_embedded(struct nmt_elf_files *files)
{
    const Elf_Data *packed = elf_rawdata(nmt_elf_section(files->binary, ".gnu_debugdata"), NULL);
    lzma_ret result = LZMA_BUF_ERROR;
    for (size_t room = 1 << 20;
         packed != NULL && result == LZMA_BUF_ERROR && room <= MOST_EMBEDDED_BYTES; room *= 4) {
        size_t bytes = 0;
        free(files->embedded_image);
        if ((files->embedded_image = malloc(room)) == NULL)
            return;
        result = lzma_stream_buffer_decode(&(uint64_t){MOST_EMBEDDED_BYTES}, 0, NULL, packed->d_buf,
                                           &(size_t){0}, packed->d_size,
                                           (uint8_t *)files->embedded_image, &bytes, room);
        if (result == LZMA_OK)
            files->embedded = elf_memory(files->embedded_image, bytes);
    }
}

struct nmt_elf_files nmt_elf_files_open(const struct nmt_file_identity *identity,
                                        struct nmt_loader loader)
{
    elf_version(EV_CURRENT);
    struct search search = {.base = {identity, loader, offer_binary}};
    struct nmt_elf_files *found = &search.found;
    nmt_search_binary(&search.base);

    search.base.offer = offer_debug_file;
    const char *link =
        found->binary != NULL ? dwelf_elf_gnu_debuglink(found->binary, &search.debug_crc) : NULL;
    if (found->described == NULL && !nmt_search_debug_file(&search.base, link)) {
        const int fd = nmt_debuginfod_fetch(identity, found->server_note);
        if (fd >= 0)
            offer_debug_file(&search.base, fd, "The file from DEBUGINFOD_URLS");
    }
    if (found->described != NULL) { /* what was passed over has been made good */
        free(found->note);
        found->note = NULL;
    }
    if (found->debug == NULL)
        open_embedded(found);
    return *found;
}

/* libdw unpacks every section that it knows. These can be half of the bytes, and name no code. */
static void hide_unneeded_sections(Elf *elf)
{
    static const char *const names[] = {".debug_loclists", ".debug_loc", ".debug_macro",
                                        ".debug_frame", ".debug_pubnames"};
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++) {
        Elf_Scn *section = nmt_elf_section(elf, names[i]);
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) != NULL) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

static void let_go_of_descriptor(struct nmt_elf_files *files)
{
    elf_cntl(files->described, ELF_C_FDREAD);
    close(files->described_fd);
    files->described_fd = -1;
}

Dwarf *nmt_elf_files_dwarf(struct nmt_elf_files *files)
{
    if (files->described != NULL && files->described_fd >= 0) {
        hide_unneeded_sections(files->described);
        /* libdw asks the descriptor for the folder in which to find split and shared DWARF. */
        files->dwarf = dwarf_begin_elf(files->described, DWARF_C_READ, NULL);
        let_go_of_descriptor(files);
    }
    return files->dwarf;
}

void nmt_elf_files_close(struct nmt_elf_files *files)
{
    if (files->described != NULL && files->described_fd >= 0)
        let_go_of_descriptor(files);
    dwarf_end(files->dwarf);
    free(files->note);
    elf_end(files->embedded);
    free(files->embedded_image);
    elf_end(files->debug);
    elf_end(files->binary);
}
