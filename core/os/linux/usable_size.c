/* Redirects the imports of malloc_usable_size(). To export that name would interpose it in every
 * program that links nmt. */
#include "os/linux/dynamic.h"
#include "os/os.h"

#include "base/compiler.h"

#include <string.h>

static const char name[] = "malloc_usable_size";

static size_t (*_Atomic real)(void *block);
static nmt_size_function *_Atomic limit;

static size_t limited_usable_size(void *block)
{
    size_t bytes;
    return atomic_load(&limit)(block, &bytes) ? bytes : atomic_load(&real)(block);
}

static void redirect(const struct nmt_dynamic *module, struct nmt_import import, void *unused)
{
    (void)unused;
    if (strcmp(import.name, name) == 0 && *import.slot != (void *)limited_usable_size)
        nmt_dynamic_rebind(module, import.slot, (void *)limited_usable_size);
}

/* The loader's lock is held, so no two threads change a module's protection at once. A module that
 * is still being loaded has no map yet. */
static int visit_module(struct dl_phdr_info *info, size_t bytes, void *redirects)
{
    (void)bytes;
    const struct link_map *map = nmt_link_map_of(info);
    if (map == NULL)
        return 0;
    const struct nmt_dynamic module = nmt_dynamic_of(map);
    if (redirects != NULL)
        nmt_dynamic_visit_imports(&module, redirect, NULL);
    else if (atomic_load(&real) == NULL)
        atomic_store(&real, nmt_dynamic_address(&module, name));
    return 0;
}

void nmt_os_limit_usable_size(nmt_size_function *function)
{
    atomic_store(&limit, function);
    dl_iterate_phdr(visit_module, NULL);
    if (atomic_load(&real) != NULL)
        dl_iterate_phdr(visit_module, &(bool){true});
}
