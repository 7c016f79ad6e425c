#include "report/symbols/image.h"

#include "report/files.h"
#include "report/symbols/windows/sources.h"
#include "report/windows/win32.h"

enum { MOST_DEBUG_ENTRIES = 64, DEEPEST_FOLDER = 16 };

struct nmt_image {
    const struct nmt_file_identity *identity;
    struct nmt_image_facts facts;
    struct nmt_pe_file file;
    char *pdb_folders;
    char note[2 * PATH_MAX];
};

#define READ(fd, item, offset) (pread(fd, &(item), sizeof(item), offset) == sizeof(item))

/* -1 if no section holds the address. */
static int64_t file_offset(int fd, int64_t sections_offset, unsigned count, uint32_t address)
{
    IMAGE_SECTION_HEADER section;
    for (unsigned i = 0; i < count && READ(fd, section, sections_offset + i * sizeof section); i++)
        if (address - section.VirtualAddress < section.SizeOfRawData)
            return (int64_t)section.PointerToRawData + (address - section.VirtualAddress);
    return -1;
}

/* False if it is no 64-bit PE file. */
static bool read_headers(int fd, struct nmt_pe_file *file, char *build_id)
{
    IMAGE_DOS_HEADER start;
    IMAGE_NT_HEADERS64 headers;
    if (!READ(fd, start, 0) || !READ(fd, headers, start.e_lfanew) ||
        headers.Signature != IMAGE_NT_SIGNATURE ||
        headers.OptionalHeader.Magic != IMAGE_NT_OPTIONAL_HDR64_MAGIC)
        return false;
    file->base = headers.OptionalHeader.ImageBase;
    file->image_bytes = headers.OptionalHeader.SizeOfImage;
    file->pdb[0] = build_id[0] = '\0';

    const IMAGE_DATA_DIRECTORY list =
        headers.OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_DEBUG];
    const int64_t first =
        file_offset(fd,
                    start.e_lfanew + (int64_t)offsetof(IMAGE_NT_HEADERS64, OptionalHeader) +
                        headers.FileHeader.SizeOfOptionalHeader,
                    headers.FileHeader.NumberOfSections, list.VirtualAddress);
    IMAGE_DEBUG_DIRECTORY entry;
    for (size_t i = 0; i < NMT_MIN(list.Size / sizeof entry, MOST_DEBUG_ENTRIES) &&
                       READ(fd, entry, first + i * sizeof entry);
         i++) {
        struct {
            char signature[4];
            uint8_t id[sizeof(GUID) + sizeof(DWORD)];
            char pdb[PATH_MAX];
        } record = {0};
        if (entry.Type == IMAGE_DEBUG_TYPE_CODEVIEW &&
            pread(fd, &record, NMT_MIN(entry.SizeOfData, sizeof record - 1),
                  entry.PointerToRawData) > 0 &&
            memcmp(record.signature, "RSDS", sizeof record.signature) == 0) {
            nmt_build_id_text(build_id, record.id, sizeof record.id);
            memcpy(file->pdb, record.pdb, sizeof file->pdb);
        }
    }
    return true;
}

/* Takes the file if it is the very build that the process had loaded. */
static void offer_binary(struct nmt_image *image, const char *path)
{
    const struct nmt_file_identity *wanted = image->identity;
    char build_id[sizeof wanted->build_id];
    struct stat status;
    const int fd = image->facts.is_open ? -1 : nmt_open_regular(path, &status);
    if (fd < 0)
        return;
    image->facts.is_open =
        read_headers(fd, &image->file, build_id) &&
        (wanted->build_id[0] != '\0'
             ? strcmp(build_id, wanted->build_id) == 0
             : (uint64_t)status.st_size == wanted->file_bytes &&
                   (uint64_t)nmt_timespec_ns(status.st_mtim) == wanted->modified_unix_ns);
    image->facts.changed = !image->facts.is_open;
    image->facts.binary_bytes = (size_t)status.st_size;
    nmt_format_path(image->file.path, "%s", path);
    close(fd);
}

/* dbghelp tells which of them is of this build. */
static void offer_pdb(struct nmt_image *image, const char *path)
{
    char *longer;
    if (asprintf(&longer, "%s%.*s;", image->pdb_folders ?: "", (int)(basename(path) - path), path) <
        0)
        return;
    free(image->pdb_folders);
    image->pdb_folders = longer;
}

typedef void offer_function(struct nmt_image *image, const char *path);

static void offer_under(struct nmt_image *image, const char *folder, const char *name,
                        offer_function *offer, int levels)
{
    DIR *listing = opendir(folder);
    if (listing == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const char *path = NMT_PATH("%s/%s", folder, entry->d_name);
        if (entry->d_type != DT_DIR && strcasecmp(entry->d_name, name) == 0)
            offer(image, path);
        else if (entry->d_type == DT_DIR && levels > 0 &&
                 entry->d_name[strspn(entry->d_name, ".")] != '\0')
            offer_under(image, path, name, offer, levels - 1);
    }
    closedir(listing);
}

static void offer_from_folders(struct nmt_image *image, const char *path, offer_function *offer)
{
    NMT_EACH (folder, nmt_search_settings.debug_folders)
        offer_under(image, *folder, basename(path), offer, DEEPEST_FOLDER);
}

/* A copy in a debug folder comes first, since it may have what was stripped from the other. */
struct nmt_image *nmt_image_open(const struct nmt_file_identity *identity, struct nmt_loader loader)
{
    struct nmt_image *image = calloc(1, sizeof *image);
    if (image == NULL)
        return NULL;
    image->identity = identity;
    const char *path = identity->path, *drive_end = strchr(path, ':');
    offer_from_folders(image, path, offer_binary);
    if (nmt_search_settings.sysroot != NULL)
        offer_binary(image, NMT_PATH("%s%s", nmt_search_settings.sysroot,
                                     drive_end != NULL ? drive_end + 1 : path));
    /* A recording, which has no addresses, must not make us log in to a server that it names. */
    if (loader.address != 0 || drive_end == path + 1)
        offer_binary(image, path);
    if (image->facts.is_open && image->file.pdb[0] != '\0') {
        offer_pdb(image, image->file.path);
        offer_from_folders(image, image->file.pdb, offer_pdb);
    }
    return image;
}

void nmt_image_close(struct nmt_image *image)
{
    if (image != NULL)
        free(image->pdb_folders);
    free(image);
}

struct nmt_image_facts nmt_image_facts(const struct nmt_image *image)
{
    return image->facts;
}

/* Few have the PDBs of Windows itself, so their lack is no news. */
static bool is_of_system(const char *path)
{
    wchar_t wide[MAX_PATH] = L"";
    char folder[PATH_MAX];
    GetSystemWindowsDirectoryW(wide, MAX_PATH);
    const char *prefix = NMT_PATH("%s/", nmt_narrow_path(folder, wide));
    return strncasecmp(path, prefix, strlen(prefix)) == 0;
}

void nmt_image_find(struct nmt_image *image, struct nmt_place *places, size_t count,
                    struct nmt_findings *findings)
{
    const struct nmt_pe_file *file = &image->file;
    if (image->pdb_folders != NULL &&
        !nmt_pdb_find(file, image->pdb_folders, places, count, findings) &&
        !is_of_system(file->path)) {
        snprintf(image->note, sizeof image->note,
                 "No %s of the same build as %s was found; --debug-dir says where to look.",
                 basename(file->pdb), image->identity->path);
        image->facts.note = image->note;
    }
    nmt_dwarf_find(file, places, count, findings);
}

void nmt_place_add_frame(struct nmt_place *place, struct nmt_findings *findings,
                         const char *function, const char *file, uint32_t line)
{
    char path[PATH_MAX];
    nmt_use_forward_slashes(nmt_format_path(path, "%s", file ?: ""));
    const struct nmt_source_frame frame = {nmt_findings_text(findings, function),
                                           nmt_findings_text(findings, path), line};
    if (place->frame_count == 0)
        place->first_frame = (uint32_t)findings->frames.count;
    if (nmt_array_push(&findings->frames, frame))
        place->frame_count++;
    else
        findings->out_of_memory = true;
}
