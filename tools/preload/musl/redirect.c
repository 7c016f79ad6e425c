/* No module announces itself to musl's shim. But musl binds every import at load time, from the
 * definer's symbol table. So that table is pointed at the hooks, for good, and only the modules
 * that are bound already need patching. `nmt attach` sends one request at a time. */
#include "../imports.h"
#include "../lookup.h"

#include <string.h>

static void alias_to_hook(const char *name)
{
    const struct link_map *map = nmt_hook_for(name) != NULL ? nmt_next_module(name) : NULL;
    if (map == NULL || nmt_is_defined_ahead(name))
        return;
    const struct nmt_dynamic module = nmt_dynamic_of(map);
    struct nmt_unprotected pages;
    if (nmt_dynamic_unprotect(&module, module.symbols, &pages)) {
        nmt_alias_to_hook(&module, name);
        nmt_dynamic_protect(&pages);
    }
}

/* musl's start files export these from every library. */
static bool is_hook(const char *name)
{
    return strcmp(name, "_init") != 0 && strcmp(name, "_fini") != 0;
}

/* The shim is linked with a System V hash table, which counts its symbols. */
static void alias_all(void)
{
    const struct nmt_dynamic shim = nmt_dynamic_of(nmt_shim_module());
    for (const Elf64_Sym *symbol = shim.symbols; symbol < shim.symbols + shim.sysv_hash[1];
         symbol++) {
        const char *name = shim.strings + symbol->st_name;
        if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && is_hook(name))
            alias_to_hook(name);
    }
}

static int patch(struct dl_phdr_info *module, size_t bytes, void *redirection)
{
    (void)bytes;
    const struct link_map *map = nmt_link_map_of(module);
    if (map != NULL)
        nmt_imports_patch(map, *(const enum nmt_redirection *)redirection);
    return 0;
}

/* dl_iterate_phdr() waits for a dlopen() that is under way, which may have read the old symbols. */
void nmt_imports_redirect(enum nmt_redirection redirection)
{
    static bool has_aliased;
    if (redirection == NMT_REDIRECT_ALL && !has_aliased) {
        has_aliased = true;
        alias_all();
    }
    dl_iterate_phdr(patch, &redirection);
}
