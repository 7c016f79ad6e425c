#include "attach/image.h"

#include "base/compiler.h"
#include "report/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_MODULES = 65536 };

static pid_t viewpoint; /* libdw's callbacks have no context */

/* The headers and the build id lie at the start. */
static bool is_mapped_at(const char *path, Dwarf_Addr base)
{
    char in_file[1024], in_memory[sizeof in_file];
    const int file = nmt_open_regular(path, &(struct stat){0});
    if (file < 0)
        return false;
    const ssize_t bytes = read(file, in_file, sizeof in_file);
    close(file);
    return bytes > 0 &&
           image_read(&(struct image){.tid = viewpoint}, base, in_memory, (size_t)bytes) &&
           memcmp(in_file, in_memory, (size_t)bytes) == 0;
}

/* A path may be one under the process's root or under ours, and may lead to another file in both.
 * A file that is gone is read from the process's memory, as libdw does for its name of a vDSO. */
static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf)
{
    const char *inside = NMT_PATH("/proc/%d/root%s", viewpoint, name);
    const char *in_memory = NMT_PATH("[vdso: %d]", viewpoint);
    if (name[0] == '/' && is_mapped_at(inside, base))
        name = inside;
    else if (name[0] == '/' && !is_mapped_at(name, base))
        name = in_memory;
    return dwfl_linux_proc_find_elf(module, data, name, base, file_name, elf);
}

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word crc, char **found)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc,
        (void)found;
    return -1;
}

static bool find_symbol(Dwfl_Module *module, const char *name, struct image_symbol *result)
{
    int count = module != NULL ? dwfl_module_getsymtab(module) : 0;
    size_t length = strlen(name);
    for (int i = count > 0 ? dwfl_module_getsymtab_first_global(module) : 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (found != NULL && symbol.st_shndx != SHN_UNDEF && strncmp(found, name, length) == 0 &&
            (found[length] == '\0' || found[length] == '@')) {
            *result = (struct image_symbol){address, symbol.st_size};
            return true;
        }
    }
    return false;
}

struct image_symbol image_symbol(Dwfl_Module *module, const char *name)
{
    struct image_symbol symbol = {0, 0};
    find_symbol(module, name, &symbol);
    return symbol;
}

static bool defines(Dwfl_Module *module, const char *name)
{
    return image_symbol(module, name).address != 0;
}

static void **role_slot(Dwfl_Module *module)
{
    void **data;
    dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    return data;
}

enum module_role image_role(Dwfl_Module *module)
{
    return module != NULL ? (enum module_role)(uintptr_t)*role_slot(module) : MODULE_UNKNOWN;
}

static const char *path_of(Dwfl_Module *module)
{
    return dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

/* The kernel leaves a hole between the loader's segments. If another file is mapped there, libdw
 * takes the loader's data for a module of its own, with no symbols. */
Dwfl_Module *image_module_at(const struct image *image, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(image->dwfl, address);
    const bool is_loader = module != NULL && image->loader != NULL &&
                           strcmp(path_of(module), path_of(image->loader)) == 0;
    return is_loader ? image->loader : module;
}

/* libpthread and libdl, which are empty since glibc 2.34. */
static bool is_part_of_libc(Dwfl_Module *module)
{
    const char *name = basename(path_of(module));
    return fnmatch("libpthread[-.]*", name, 0) == 0 || fnmatch("libdl[-.]*", name, 0) == 0;
}

static enum module_role classify(struct image *image, Dwfl_Module *module, bool is_executable)
{
    if (module == image->loader && image->is_musl) {
        image->libc = image->threads = module;
        return MODULE_LIBC;
    }
    if (module == image->loader)
        return MODULE_LOADER;
    if (defines(module, "nmt_category_get")) {
        image->nmt = image->nmt ?: module; /* the shim, if a plugin has since brought libnmt */
        return MODULE_NMT;
    }
    if (is_part_of_libc(module)) {
        image->threads = defines(module, "pthread_create") ? module : image->threads;
        return MODULE_LIBC;
    }
    if (!defines(module, "malloc"))
        return MODULE_PROGRAM;
    if (defines(module, "gnu_get_libc_version")) {
        image->libc = module;
        image->threads = image->threads ?: module;
        image->has_split_libc = !defines(module, "dlopen");
        return MODULE_LIBC;
    }
    image->executable_defines_malloc |= is_executable;
    return is_executable ? MODULE_PROGRAM : MODULE_ALLOCATOR;
}

static int find_loader(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       void *context)
{
    (void)data, (void)base;
    struct image *image = context;
    /* musl's loader may be a link to its libc.so. */
    if (strstr(name, "/ld-") == NULL && strstr(name, "/libc.") == NULL)
        return DWARF_CB_OK;
    const uint64_t pointer = image_symbol(module, "_dl_debug_addr").address;
    image->is_musl = pointer != 0;
    if (image->is_musl)
        image_read(image, pointer, &image->debug_address, sizeof image->debug_address);
    else if (defines(module, "_rtld_global"))
        image->debug_address = image_symbol(module, "_r_debug").address;
    else
        return DWARF_CB_OK;
    image->loader = module;
    return DWARF_CB_ABORT;
}

bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = {bytes, size}, there = {(void *)address, size};
    return process_vm_readv(image->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

/* The loader's list leaves out files that are merely mapped, and other namespaces' copies of libc.
 * It may change as we read it; a module that we miss has no role, which is on the safe side. */
static bool classify_loaded_modules(struct image *image)
{
    struct r_debug debug;
    if (!image_read(image, image->debug_address, &debug, sizeof debug))
        return errno != EPERM;
    struct link_map map = {.l_next = debug.r_map};
    for (int i = 0; i < MAX_MODULES && image_read(image, (uint64_t)map.l_next, &map, sizeof map);
         i++) {
        Dwfl_Module *module = image_module_at(image, (uint64_t)map.l_ld);
        if (i == 0)
            image->executable = module;
        if (module != NULL)
            *role_slot(module) = (void *)(uintptr_t)classify(image, module, i == 0);
    }
    return true;
}

bool image_list(struct image *image, pid_t tid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                             .find_debuginfo = find_no_debuginfo};
    viewpoint = tid;
    *image = (struct image){.tid = tid, .dwfl = dwfl_begin(&callbacks)};
    if (image->dwfl == NULL || dwfl_linux_proc_report(image->dwfl, tid) != 0 ||
        dwfl_report_end(image->dwfl, NULL, NULL) != 0)
        return false;
    dwfl_getmodules(image->dwfl, find_loader, image, 0);
    return classify_loaded_modules(image);
}

bool image_open(struct image *image, pid_t tid)
{
    return image_list(image, tid) && dwfl_linux_proc_attach(image->dwfl, tid, true) == 0;
}

void image_close(struct image *image)
{
    dwfl_end(image->dwfl);
}

/* Each version that a library defines is also a symbol. */
bool image_has_glibc(const struct image *image, int minor)
{
    char version[sizeof "GLIBC_2.-2147483648"];
    snprintf(version, sizeof version, "GLIBC_2.%d", minor);
    return find_symbol(image->libc, version, &(struct image_symbol){0});
}

/* As far as the unwind rule of its first instruction holds: for a leaf, all of it. */
static struct image_symbol frameless_code_at(Dwfl_Module *module, uint64_t address)
{
    Dwarf_Addr bias, end = 0;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(module, &bias);
    Dwarf_Frame *frame;
    if (dwarf_cfi_addrframe(cfi, address - bias, &frame) != 0)
        return (struct image_symbol){0, 0};
    dwarf_frame_info(frame, NULL, &end, NULL);
    free(frame);
    return (struct image_symbol){address, end + bias - address};
}

size_t image_string_functions(const struct image *image, struct image_symbol *functions,
                              size_t count)
{
    GElf_Addr bias;
    Elf *elf = dwfl_module_getelf(image->libc, &bias);
    size_t stored = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section)) != NULL;) {
        Elf_Data *data = elf_getdata(section, NULL); /* of another type, it has no entries */
        GElf_Rela entry;
        for (int i = 0; stored < count && gelf_getrela(data, i, &entry) != NULL; i++) {
            uint64_t chosen;
            if (GELF_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE &&
                image_read(image, bias + entry.r_offset, &chosen, sizeof chosen))
                functions[stored++] = frameless_code_at(image->libc, chosen);
        }
    }
    return stored;
}

static uint64_t code_padding_in(Dwfl_Module *module, size_t bytes)
{
    GElf_Addr bias;
    Elf *elf = dwfl_module_getelf(module, &bias);
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++) {
        uint64_t end = bias + segment.p_vaddr + segment.p_memsz;
        uint64_t page_end = NMT_ROUND_UP(end, (uint64_t)getpagesize());
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && page_end - end >= bytes)
            return page_end - bytes;
    }
    return 0;
}

uint64_t image_code_padding(const struct image *image, size_t bytes)
{
    uint64_t padding = code_padding_in(image->loader, bytes);
    return padding != 0 ? padding : code_padding_in(image->libc, bytes);
}
