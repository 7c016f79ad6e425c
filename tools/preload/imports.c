/* A slot is redirected only if it leads to the very function that the hook forwards to, so a module
 * keeps its allocator whatever that is, and undoing needs no journal. Each slot changes by one
 * atomic write. */
#include "imports.h"

#include "api/lifecycle.h"
#include "base/compiler.h"
#include "lazy_binding.h"
#include "lookup.h"
#include "os/linux/libc.h"
#include "os/os.h"

#include <string.h>
#include <sys/mman.h>

struct patch {
    enum nmt_redirection redirection;
    struct nmt_unprotected read_only_pages; /* writable for now, unless there are no bytes */
};

static void restore_protection(struct patch *patch)
{
    if (patch->read_only_pages.bytes != 0)
        nmt_dynamic_protect(&patch->read_only_pages);
    patch->read_only_pages.bytes = 0;
}

static bool make_writable(struct patch *patch, const struct nmt_dynamic *module, void **slot)
{
    if ((uintptr_t)slot - patch->read_only_pages.start < patch->read_only_pages.bytes)
        return true;
    struct nmt_unprotected pages;
    if (!nmt_dynamic_unprotect(module, slot, &pages))
        return false;
    if (!(pages.protection & PROT_WRITE)) {
        restore_protection(patch);
        patch->read_only_pages = pages;
    }
    return true;
}

/* A non-PIE executable that takes a function's address exports its PLT entry under that name.
 * dlsym() finds the entry, but lazy binding goes past it, in the usual order. */
static bool will_bind_to(const struct nmt_dynamic *module, const char *name, void *next)
{
    void *found = nmt_look_up_from(module, name);
    if (found != NULL && nmt_link_map_at(found) != nmt_first_module())
        return found == next;
    return !nmt_is_interposing();
}

static bool is_release(const char *name)
{
    return strstr(name, "free") || strstr(name, "dallocx") || strstr(name, "delete") ||
           strcmp(name, "munmap") == 0 || strcmp(name, "shmdt") == 0 ||
           strncmp(name, "_Zd", strlen("_Zd")) == 0;
}

static void patch_import(const struct nmt_dynamic *module, struct nmt_import import, void *context)
{
    struct patch *patch = context;
    void *hook = nmt_hook_for(import.name);
    void *next = hook != NULL ? nmt_next_symbol(import.name) : NULL;
    if (next == NULL || nmt_is_defined_ahead(import.name) ||
        (patch->redirection == NMT_REDIRECT_RELEASES && !is_release(import.name)))
        return;

    /* A pointer in the module's data is an import too, and the program may be changing it. */
    _Atomic(void *) *slot = (_Atomic(void *) *)import.slot;
    bool redirects = patch->redirection != NMT_REDIRECT_NONE;
    void *from = redirects ? next : hook, *to = redirects ? hook : next;
    void *seen = atomic_load(slot);
    bool is_lazy = redirects && seen != next && nmt_may_be_unbound(module, import) &&
                   will_bind_to(module, import.name, next);
    if ((seen != from && !is_lazy) || !make_writable(patch, module, import.slot))
        return;
    if (is_lazy)
        atomic_store(slot, to);
    else
        atomic_compare_exchange_strong(slot, &from, to);
}

/* The tracker's own calls must pass the hooks by, also where it is a module of its own. */
void nmt_imports_patch(const struct link_map *map, enum nmt_redirection redirection)
{
    if (map == nmt_shim_module() || map == nmt_link_map_at(&nmt_state_page) ||
        nmt_link_map_at(map->l_ld) == NULL || nmt_is_in_allocator(map->l_ld))
        return;
    struct nmt_dynamic module = nmt_dynamic_of(map);
    struct patch patch = {.redirection = redirection};
    nmt_dynamic_visit_imports(&module, patch_import, &patch);
    restore_protection(&patch);
}
