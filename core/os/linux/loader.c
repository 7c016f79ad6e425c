/* Describes loaded modules without the loader's lock, from their link maps and headers. */
#include "base/compiler.h"
#include "base/digits.h"
#include "os/linux/dynamic.h"
#include "os/linux/elf_note.h"
#include "os/linux/libc.h"
#include "os/linux/syscall.h"
#include "os/os.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

static void add_segment(const ElfW(Phdr) * segment, struct nmt_os_module *module)
{
    uintptr_t start = module->bias + segment->p_vaddr, end = start + segment->p_memsz;
    module->start = NMT_MIN(module->start, start);
    module->end = NMT_MAX(module->end, end);
    if ((uintptr_t)module->unwind_index - start < end - start) {
        module->unwind_start = (const uint8_t *)start;
        module->unwind_end = (const uint8_t *)end;
    }
}

bool nmt_os_find_module(uintptr_t address, struct nmt_os_module *module)
{
    const struct link_map *map = nmt_link_map_at((const void *)address);
    if (map == NULL)
        return false;
    const struct nmt_range code = nmt_code_of(map);
    *module = (struct nmt_os_module){
        .handle = map,
        .name = nmt_module_name(map),
        .bias = map->l_addr,
        .start = UINTPTR_MAX,
        .code_start = code.start,
        .code_end = code.end,
    };
    struct nmt_program_headers segments = nmt_program_headers_of(map);
    for (const ElfW(Phdr) *segment = segments.first; segment != segments.end; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME)
            module->unwind_index = (const uint8_t *)(module->bias + segment->p_vaddr);
    for (const ElfW(Phdr) *segment = segments.first; segment != segments.end; segment++)
        if (segment->p_type == PT_LOAD)
            add_segment(segment, module);
    module->build_id =
        nmt_elf_note_find(module->bias, segments, "GNU", NT_GNU_BUILD_ID, &module->build_id_bytes);
    if (module->unwind_start == NULL)
        module->unwind_index = NULL;
    return module->code_start < module->code_end;
}

struct nmt_range nmt_os_module_segment(const struct nmt_os_module *module, unsigned number)
{
    static const unsigned kinds[] = {PF_R, PF_R | PF_X, PF_R | PF_W, PF_R | PF_W | PF_X};
    const struct nmt_program_headers segments = nmt_program_headers_of(module->handle);
    for (size_t kind = 0; kind < NMT_COUNT_OF(kinds); kind++) {
        /* Backwards, since the first holds the loader's tables. */
        for (const ElfW(Phdr) *segment = segments.end; segment != segments.first;) {
            segment--;
            const uintptr_t start = module->bias + segment->p_vaddr;
            if (segment->p_type == PT_LOAD && segment->p_flags == kinds[kind] && number-- == 0)
                return (struct nmt_range){start, start + segment->p_filesz};
        }
    }
    return (struct nmt_range){0, 0};
}

uintptr_t nmt_os_loader_address(void)
{
    return nmt_loader_state()->r_brk;
}

bool nmt_os_is_entry_code(const struct nmt_os_module *module, uintptr_t address)
{
    enum { LOADER_ENTRY_BYTES = 128, PROGRAM_ENTRY_BYTES = 64 };
    if (nmt_os_loader_address() - module->start >= module->end - module->start)
        return address - getauxval(AT_ENTRY) < PROGRAM_ENTRY_BYTES;
    const uintptr_t entry = module->bias + ((const ElfW(Ehdr) *)module->start)->e_entry;
    return address - entry < LOADER_ENTRY_BYTES;
}

static bool find_mapping(void *context, struct nmt_range mapping, bool is_accessible)
{
    (void)is_accessible;
    struct nmt_range *wanted = context; /* has no end until it is found */
    if (mapping.start <= wanted->start && wanted->start < mapping.end)
        *wanted = mapping;
    return wanted->end == 0 && mapping.start < wanted->start;
}

/* The length, or a negative number. */
static long read_mapped_path(uintptr_t address, char *path, size_t capacity)
{
    struct nmt_range mapping = {.start = address};
    nmt_os_visit_mappings(find_mapping, &mapping);
    char link[sizeof "/proc/self/map_files/-" + 2 * sizeof(struct nmt_digits)];
    struct nmt_digits room;
    char *end = stpcpy(stpcpy(link, "/proc/self/map_files/"), nmt_digits(mapping.start, 16, &room));
    stpcpy(stpcpy(end, "-"), nmt_digits(mapping.end, 16, &room));
    return NMT_SYSCALL(SYS_readlinkat, AT_FDCWD, link, path, capacity - 1);
}

size_t nmt_os_module_path(const struct nmt_os_module *module, char *path, size_t capacity)
{
    const char *name = NULL; /* what is left to append */
    long length = -1;
    /* The working directory may have changed since dlopen(). And where the kernel has loaded no
     * interpreter, the executable that it knows may be the loader, given the program as a word. */
    if (module != NULL || getauxval(AT_BASE) == 0)
        length = read_mapped_path(module != NULL ? module->start : nmt_program_address(), path,
                                  capacity);
    if (length < 0 && module == NULL) {
        length = NMT_SYSCALL(SYS_readlinkat, AT_FDCWD, "/proc/thread-self/exe", path, capacity - 1);
        if (length < 0)
            name = (const char *)getauxval(AT_EXECFN);
    } else if (length < 0) {
        name = module->name;
        length = NMT_SYSCALL(SYS_getcwd, path, capacity); /* counts its NUL */
        if (length > 0)
            path[length - 1] = '/';
    }
    size_t used = length > 0 ? (size_t)length : 0;
    for (; name != NULL && *name != '\0' && used < capacity - 1; name++)
        path[used++] = *name;
    used = NMT_MIN(used, capacity - 1);
    path[used] = '\0';
    return used;
}

bool nmt_os_file_stamp(const char *path, uint64_t *bytes, uint64_t *modified_unix_ns)
{
    struct stat status = {0};
    if (NMT_SYSCALL(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0)
        return false;
    *bytes = (uint64_t)status.st_size;
    *modified_unix_ns =
        (uint64_t)status.st_mtim.tv_sec * 1000000000 + (uint64_t)status.st_mtim.tv_nsec;
    return true;
}
