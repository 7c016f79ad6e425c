/* How libnmt.so gives way when another copy of the tracker is the keeper.
 *
 * It nearly always is the keeper itself, so its entry points are no jumps. Otherwise it changes its
 * symbols to lead to the keeper's functions, before any module that depends on it has run. */
#include "api/library/linux/copy.h"
#include "os/linux/dynamic.h"

#include <string.h>

const struct nmt_copy nmt_this_copy = {NMT_RANK_SHARED, nmt_own_entries};

/* For lazy binding, dlsym() and the modules that come later. */
static bool redirect_symbols(const struct nmt_copy *keeper)
{
    struct nmt_dynamic own = nmt_dynamic_of(nmt_link_map_at(&nmt_this_copy));
    struct nmt_unprotected pages;
    if (!nmt_dynamic_unprotect(&own, own.symbols, &pages))
        return false;
    for (const struct nmt_entry *entry = nmt_own_entries; entry->name != NULL; entry++)
        nmt_dynamic_symbol(&own, entry->name)->st_value =
            (uintptr_t)nmt_copy_function(keeper, entry->name) - own.map->l_addr;
    nmt_dynamic_protect(&pages);
    return true;
}

static void rebind_import(const struct nmt_dynamic *module, struct nmt_import import, void *keeper)
{
    if (strncmp(import.name, "nmt_", strlen("nmt_")) != 0)
        return;
    nmt_any_function *own = nmt_copy_function(&nmt_this_copy, import.name);
    if (own != NULL && *import.slot == own)
        nmt_dynamic_rebind(module, import.slot, nmt_copy_function(keeper, import.name));
}

/* For the modules that were loaded with this one, and are bound already. */
static int rebind_module(struct dl_phdr_info *info, size_t bytes, void *keeper)
{
    (void)bytes;
    const struct link_map *map = nmt_link_map_of(info);
    if (map != NULL) {
        struct nmt_dynamic module = nmt_dynamic_of(map);
        nmt_dynamic_visit_imports(&module, rebind_import, keeper);
    }
    return 0;
}

__attribute__((constructor(101))) static void arrive(void)
{
    const struct nmt_copy *keeper = nmt_keeper_find();
    if (keeper != &nmt_this_copy && redirect_symbols(keeper))
        dl_iterate_phdr(rebind_module, (void *)keeper);
}
