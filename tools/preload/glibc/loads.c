/* No hook can tell of a load in time. A wrapper of dlopen() would stand in for the caller whose
 * search path applies, and another namespace sees none of the shim's symbols. But the loader
 * allocates a table of versions for each new module, after it has mapped them all and before it
 * relocates any, and it does so through a pointer to calloc(). */
#include "../loads.h"

#include "../heap_hooks.h"
#include "../lookup.h"
#include "os/linux/glibc/modules.h"
#include "os/linux/libc.h"

/* An entry of that table. The loader's only calloc() outside its lock, for a new thread, has
 * entries of two words. */
enum { VERSION_BYTES = 3 * sizeof(void *) };

static void (*notify)(void);
static const struct r_debug_extended *namespaces;
static atomic_bool has_new_modules;

static void *calloc_for_loader(size_t count, size_t bytes_each)
{
    if (bytes_each != VERSION_BYTES)
        nmt_store(&has_new_modules, true); /* a module's record comes from here too */
    else if (atomic_exchange(&has_new_modules, false))
        notify();
    return NMT_HOOK_ALLOCATE(count * bytes_each, NMT_CALLER(), nmt_next.calloc(count, bytes_each));
}

void nmt_loads_watch(void (*on_load)(void))
{
    const struct link_map *map = nmt_link_map_at((const void *)nmt_os_loader_address());
    if (map == NULL)
        return;
    const struct nmt_dynamic loader = nmt_dynamic_of(map);
    /* Not our import of it, which may lead to the executable's copy of its first part. */
    namespaces = nmt_dynamic_address(&loader, "_r_debug");
    notify = on_load;

    const void *hook = nmt_hook_for("calloc");
    const struct nmt_program_headers segments = nmt_program_headers_of(map);
    for (const Elf64_Phdr *segment = segments.first; segment != segments.end; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W) || namespaces == NULL)
            continue;
        void **words = (void **)(map->l_addr + segment->p_vaddr);
        for (size_t i = 0; i < segment->p_filesz / sizeof *words; i++)
            if (words[i] == hook)
                nmt_dynamic_rebind(&loader, &words[i], calloc_for_loader);
    }
}

static void visit_from(const struct link_map *map, void (*visit)(const struct link_map *map))
{
    for (; map != NULL; map = map->l_next)
        visit(map);
}

/* Before glibc 2.35 the public list has only the first namespace. */
void nmt_visit_modules(void (*visit)(const struct link_map *map))
{
    for (const struct r_debug_extended *space = namespaces; space != NULL;
         space = namespaces->base.r_version >= 2 ? space->r_next : NULL)
        visit_from(space->base.r_map, visit);
    for (size_t i = 1; _dl_find_object == NULL && i < NMT_GLIBC_NAMESPACES; i++)
        visit_from(nmt_glibc_namespace(i), visit);
}
