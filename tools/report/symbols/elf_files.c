#include "report/symbols/elf_files.h"

#include "base/compiler.h"
#include "report/files.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"

struct search {
    const struct nmt_file_identity *identity;
    struct nmt_elf_files found;
    GElf_Word debug_crc; /* from the binary's debug link */
};

void nmt_build_id_text(char text[2 * NMT_BUILD_ID_BYTES + 1], const uint8_t *id, size_t bytes)
{
    text[0] = '\0';
    for (size_t i = 0; i < NMT_MIN(bytes, NMT_BUILD_ID_BYTES); i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
}

static bool has_build_id(Elf *elf, const char *wanted)
{
    const void *id = NULL;
    ssize_t bytes = dwelf_elf_gnu_build_id(elf, &id);
    char text[2 * NMT_BUILD_ID_BYTES + 1];
    nmt_build_id_text(text, id, (size_t)NMT_MAX(bytes, 0));
    return strcmp(text, wanted) == 0;
}

static bool is_wanted(const struct search *search, Elf *elf, const struct stat *status, bool debug)
{
    const struct nmt_file_identity *identity = search->identity;
    if (identity->build_id[0] != '\0')
        return has_build_id(elf, identity->build_id);
    if (!debug)
        return (uint64_t)status->st_size == identity->file_bytes &&
               (uint64_t)nmt_timespec_ns(status->st_mtim) == identity->modified_unix_ns;
    size_t bytes = 0;
    const char *image = elf_rawfile(elf, &bytes);
    return image != NULL && crc32_z(0, (const Bytef *)image, bytes) == search->debug_crc;
}

static Elf_Scn *find_section(Elf *elf, const char *wanted)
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

static void try_file(struct search *search, bool debug, const char *path)
{
    Elf **slot = debug ? &search->found.debug : &search->found.binary;
    struct stat status;
    int fd = *slot == NULL ? nmt_open_regular(path, &status) : -1;
    if (fd < 0)
        return;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(elf) == ELF_K_ELF && is_wanted(search, elf, &status, debug))
        *slot = elf;
    else
        elf_end(elf);
    if (*slot == NULL ||
        (!find_section(elf, ".debug_info") && !find_section(elf, ".zdebug_info"))) {
        elf_cntl(*slot, ELF_C_FDREAD);
        close(fd);
        return;
    }
    search->found.described = elf;
    search->found.described_fd = fd;
    if (search->identity->build_id[0] != '\0')
        snprintf(search->found.dwarf_key, sizeof search->found.dwarf_key, "%s-%jx",
                 search->identity->build_id, (uintmax_t)status.st_size);
}

static void find_debug_file(struct search *search, const char *root)
{
    const char *id = search->identity->build_id, *path = search->identity->path;
    if (id[0] != '\0')
        try_file(search, true,
                 NMT_PATH("%s" DEBUG_FOLDER "/.build-id/%.2s/%s.debug", root, id, id + 2));

    Elf *binary = search->found.binary;
    const char *link = binary != NULL ? dwelf_elf_gnu_debuglink(binary, &search->debug_crc) : NULL;
    if (link == NULL)
        return;
    int folder = (int)(basename(path) - path);
    try_file(search, true, NMT_PATH("%s%.*s%s", root, folder, path, link));
    try_file(search, true, NMT_PATH("%s%.*s.debug/%s", root, folder, path, link));
    try_file(search, true, NMT_PATH("%s" DEBUG_FOLDER "%.*s%s", root, folder, path, link));
}

struct nmt_elf_files nmt_elf_files_open(const struct nmt_file_identity *identity, pid_t live_pid)
{
    elf_version(EV_CURRENT);
    struct search search = {.identity = identity};
    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", live_pid);

    try_file(&search, false, identity->path);
    if (live_pid != 0) {
        try_file(&search, false, NMT_PATH("%s/%s", root, identity->path));
        try_file(&search, false, NMT_PATH("/proc/%d/exe", live_pid)); /* even if deleted */
    }
    if (search.found.described == NULL)
        find_debug_file(&search, "");
    if (search.found.described == NULL && live_pid != 0)
        find_debug_file(&search, root);
    search.found.changed = search.found.binary == NULL && access(identity->path, R_OK) == 0;
    return search.found;
}

/* libdw unpacks every section that it knows. These can be half of the bytes, and name no code. */
static void hide_unneeded_sections(Elf *elf)
{
    static const char *const names[] = {".debug_loclists", ".debug_loc", ".debug_macro",
                                        ".debug_frame", ".debug_pubnames"};
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++) {
        Elf_Scn *section = find_section(elf, names[i]);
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
    elf_end(files->debug);
    elf_end(files->binary);
}

/* Of a function's aliases, people know the plainest: strdup, not __GI___strdup. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strcspn(name, "@") < strcspn(other, "@");
}

static void scan_symbols(Elf *elf, Elf_Scn *table, size_t strings, struct nmt_place *places,
                         size_t count)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != NULL; i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
            continue;
        for (size_t at = nmt_first_place(places, count, symbol.st_value);
             at < count && places[at].address - symbol.st_value < symbol.st_size; at++) {
            const char *name = elf_strptr(elf, strings, symbol.st_name);
            if (name != NULL && name[0] != '\0' &&
                (places[at].symbol == NULL || is_plainer(name, places[at].symbol)))
                places[at].symbol = name;
        }
    }
}

void nmt_elf_find_symbols(const struct nmt_elf_files *files, struct nmt_place *places, size_t count)
{
    Elf *const both[] = {files->binary, files->debug};
    for (size_t i = 0; i < NMT_COUNT_OF(both); i++) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(both[i], section)) != NULL;) {
            GElf_Shdr header;
            if (gelf_getshdr(section, &header) != NULL &&
                (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
                scan_symbols(both[i], section, header.sh_link, places, count);
        }
    }
}
