#include "report/symbols/search.h"

#include "base/compiler.h"
#include "report/files.h"
#include "report/progress.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define DEBUG_FOLDER "/usr/lib/debug"

#define LISTING_LIFE_NS (60 * NMT_NS_PER_SECOND)

void nmt_build_id_of(Elf *elf, char text[2 * NMT_BUILD_ID_BYTES + 1])
{
    const void *id = NULL;
    const ssize_t bytes = dwelf_elf_gnu_build_id(elf, &id);
    nmt_build_id_text(text, id, (size_t)NMT_MAX(bytes, 0));
}

const char *nmt_loader_root(struct nmt_loader loader, char path[PATH_MAX])
{
    return loader.pid != 0 ? nmt_format_path(path, "/proc/%d/root", loader.pid)
                           : loader.held_root ?: "";
}

static bool offer(struct nmt_search *search, const char *path, const char *name)
{
    struct stat status;
    const int fd = nmt_open_regular(path, &status);
    return fd >= 0 && search->offer(search, fd, name);
}

/* An absolute link leads from the root that it lies under, where the kernel can see to that. */
static bool offer_under(struct nmt_search *search, const char *root, const char *path,
                        bool is_expected)
{
    const char *whole = NMT_PATH("%s%s", root, path);
    const int found = nmt_find_under(root, path);
    const bool is_over = offer(search, found >= 0 ? NMT_PATH("/proc/self/fd/%d", found) : whole,
                               is_expected ? whole : NULL);
    if (found >= 0)
        close(found);
    return is_over;
}

static bool offer_each(struct nmt_search *search, const char *pattern)
{
    glob_t paths = {0};
    bool is_over = false;
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && !is_over; i++)
        is_over = offer(search, paths.gl_pathv[i], NULL);
    globfree(&paths);
    return is_over;
}

/* The kernel knows the file under each mapping, whatever it is called by now. To open one that has
 * no name takes a privilege, unless the process still has a descriptor of it. */
static bool offer_mapped(struct nmt_search *search, const char *root)
{
    const struct nmt_loader loader = search->loader;
    FILE *maps = fopen(NMT_PATH("/proc/%d/maps", loader.pid), "re");
    char line[PATH_MAX + 128], *name = NULL;
    uint64_t start = 0, end = 0;
    while (maps != NULL && end <= loader.address && fgets(line, sizeof line, maps) != NULL) {
        start = strtoull(line, &name, 16);
        end = strtoull(name + 1, &name, 16);
    }
    if (maps != NULL)
        fclose(maps);
    if (loader.address - start >= end - start || (name = strchr(name, '/')) == NULL)
        return false;
    name[strcspn(name, "\n")] = '\0';
    return offer(search,
                 NMT_PATH("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, loader.pid, start, end),
                 NULL) ||
           offer_under(search, root, name, false) || offer(search, name, NULL) ||
           offer(search, NMT_PATH("/proc/%d/exe", loader.pid), NULL) ||
           offer_each(search, NMT_PATH("/proc/%d/fd/*", loader.pid));
}

void nmt_search_binary(struct nmt_search *search)
{
    const char *path = search->identity->path, *sysroot = nmt_search_settings.sysroot;
    const char *root = nmt_loader_root(search->loader, (char[PATH_MAX]){0});
    if ((sysroot == NULL || !offer_under(search, sysroot, path, true)) &&
        !offer(search, path, path) &&
        (search->loader.held_path == NULL || !offer(search, search->loader.held_path, NULL)) &&
        root[0] != '\0' && !offer_under(search, root, path, true) && search->loader.pid != 0)
        offer_mapped(search, root);
}

/* Where a distribution or objcopy puts them. */
static bool offer_usual(struct nmt_search *search, const char *root, const char *link)
{
    const char *id = search->identity->build_id, *path = search->identity->path;
    const int folder = (int)(basename(path) - path);
    return (id[0] != '\0' &&
            offer_under(search, root, NMT_PATH(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2),
                        true)) ||
           (link != NULL &&
            (offer_under(search, root, NMT_PATH("%.*s%s", folder, path, link), true) ||
             offer_under(search, root, NMT_PATH("%.*s.debug/%s", folder, path, link), true) ||
             offer_under(search, root, NMT_PATH(DEBUG_FOLDER "%.*s%s", folder, path, link), true)));
}

struct listed_file {
    char *path, build_id[2 * NMT_BUILD_ID_BYTES + 1];
};

/* Every ELF file under the folders that were named, listed when needed. A server outlives many
 * builds, so the list expires. */
static struct {
    pthread_mutex_t lock;
    int64_t expires_ns;
    NMT_ARRAY(struct listed_file) files;
} listing = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int list_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    const int fd = nmt_open_regular(path, &(struct stat){0});
    if (fd < 0)
        return 0;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    struct listed_file file = {.path = elf_kind(elf) == ELF_K_ELF ? strdup(path) : NULL};
    nmt_build_id_of(elf, file.build_id);
    if (file.path != NULL && !nmt_array_push(&listing.files, file))
        free(file.path);
    elf_end(elf);
    close(fd);
    return 0;
}

static void list_folders(void)
{
    NMT_EACH (file, listing.files)
        free(file->path);
    listing.files.count = 0;
    NMT_EACH (folder, nmt_search_settings.debug_folders) {
        nmt_progress("looking for debug files in", *folder);
        nftw(NMT_PATH("%s/", *folder), list_file, 16, FTW_PHYS);
    }
    listing.expires_ns = nmt_clock_ns(CLOCK_MONOTONIC) + LISTING_LIFE_NS;
}

static bool offer_listed(struct nmt_search *search, const char *link)
{
    const char *id = search->identity->build_id, *name = basename(search->identity->path);
    const char *debug_name = link ?: NMT_PATH("%s.debug", name);
    for (int by_name = 0; by_name < 2; by_name++) {
        NMT_EACH (file, listing.files) {
            const char *own = basename(file->path);
            if ((by_name ? strcmp(own, debug_name) == 0 || strcmp(own, name) == 0
                         : id[0] != '\0' && strcmp(file->build_id, id) == 0) &&
                offer(search, file->path, file->path))
                return true;
        }
    }
    return false;
}

static bool offer_from_folders(struct nmt_search *search, const char *link)
{
    if (nmt_search_settings.debug_folders.count == 0)
        return false;
    pthread_mutex_lock(&listing.lock);
    if (nmt_clock_ns(CLOCK_MONOTONIC) >= listing.expires_ns)
        list_folders();
    const bool is_over = offer_listed(search, link);
    pthread_mutex_unlock(&listing.lock);
    return is_over;
}

bool nmt_search_debug_file(struct nmt_search *search, const char *link)
{
    const char *sysroot = nmt_search_settings.sysroot;
    const char *root = nmt_loader_root(search->loader, (char[PATH_MAX]){0});
    return (sysroot != NULL && offer_usual(search, sysroot, link)) ||
           offer_usual(search, "", link) || (root[0] != '\0' && offer_usual(search, root, link)) ||
           offer_from_folders(search, link);
}
