#include "base/compiler.h"
#include "os/linux/dynamic.h"
#include "os/linux/glibc/modules.h"
#include "os/linux/libc.h"

#include <sys/auxv.h>

const struct r_debug *nmt_loader_state(void)
{
    return &_r_debug;
}

const char *nmt_module_name(const struct link_map *map)
{
    return map->l_name;
}

const void *nmt_libc_address(void)
{
    return gnu_get_libc_version();
}

uintptr_t nmt_program_address(void)
{
    return getauxval(AT_ENTRY);
}

const struct link_map *nmt_link_map_at(const void *address)
{
    if (_dl_find_object == NULL)
        return nmt_glibc_link_map_at(address);
    struct dl_find_object object;
    return _dl_find_object((void *)address, &object) == 0 ? object.dlfo_link_map : NULL;
}

/* How a link_map goes on, somewhere beyond its public part. dl_iterate_phdr() hands these out, but
 * takes the loader's lock. */
struct header_fields {
    const Elf64_Phdr *headers;
    Elf64_Addr entry;
    Elf64_Half count;
};

/* Where the executable's link_map holds what the kernel said of it. */
__attribute__((no_sanitize("address"))) size_t nmt_link_map_headers_offset(void)
{
    enum { SEARCHED_BYTES = 1024 };
    static _Atomic size_t found;
    for (size_t at = sizeof(struct link_map); nmt_load(&found) == 0 && at < SEARCHED_BYTES;
         at += sizeof(void *)) {
        const struct header_fields *fields = (const void *)((const char *)_r_debug.r_map + at);
        if ((uintptr_t)fields->headers == getauxval(AT_PHDR) &&
            fields->count == getauxval(AT_PHNUM))
            nmt_store(&found, at);
    }
    return nmt_load(&found);
}

struct nmt_program_headers nmt_program_headers_of(const struct link_map *map)
{
    /* A program that is static, and not position-independent, has no list of modules. */
    if (map == _r_debug.r_map || _r_debug.r_map == NULL) {
        const Elf64_Phdr *first = (const Elf64_Phdr *)getauxval(AT_PHDR);
        return (struct nmt_program_headers){first, first + getauxval(AT_PHNUM)};
    }
    size_t offset = nmt_link_map_headers_offset();
    const struct header_fields *fields = (const void *)((const char *)map + offset);
    if (offset == 0 || fields->headers == NULL)
        return (struct nmt_program_headers){NULL, NULL};
    return (struct nmt_program_headers){fields->headers, fields->headers + fields->count};
}

bool nmt_os_module_is_permanent(const struct nmt_os_module *module)
{
    /* dlopen() appends to the list, so all up to the loader's own entry came with the program, and
     * that part of the list never changes. */
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        if (map == module->handle)
            return true;
        if (map != _r_debug.r_map && map->l_addr == _r_debug.r_ldbase)
            break;
    }
    return false;
}

/* glibc's smallest chunk. A static program's malloc may be any. */
size_t nmt_os_malloc_spacing_bytes(uintptr_t malloc_address)
{
    struct nmt_os_module libc;
    bool is_glibc = nmt_os_find_module((uintptr_t)gnu_get_libc_version(), &libc) &&
                    libc.name[0] != '\0' && malloc_address - libc.start < libc.end - libc.start;
    return is_glibc ? 32 : 0;
}
