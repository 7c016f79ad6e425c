/* A slot is redirected only if it leads to the very function that the hook forwards to, so a module
 * keeps its allocator whatever that is, and undoing needs no journal. Each slot changes by one
 * atomic write. All patching happens under the loader's lock, which keeps the modules loaded and
 * lets one thread at a time lift the protection of a RELRO segment. */
#include "imports.h"

#include "api/lifecycle.h"
#include "base/compiler.h"
#include "lazy_binding.h"
#include "lookup.h"
#include "os/linux/glibc.h"
#include "os/os.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

static _Atomic enum nmt_redirection process_redirection;
static const struct link_map *last_initial_module;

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
    if (found != NULL && nmt_link_map_at(found) != _r_debug.r_map)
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
static void patch_module(const struct link_map *map, enum nmt_redirection redirection)
{
    if (map == nmt_shim_module() || map == nmt_link_map_at(&nmt_state_page) ||
        nmt_link_map_at(map->l_ld) == NULL || nmt_is_in_allocator(map->l_ld))
        return;
    struct nmt_dynamic module = nmt_dynamic_of(map);
    struct patch patch = {.redirection = redirection};
    nmt_dynamic_visit_imports(&module, patch_import, &patch);
    restore_protection(&patch);
}

static void do_nothing(void)
{
}

/* dlsym() runs the resolver of an indirect function under the loader's lock. No other interface
 * both takes that lock and lets its holder call dlsym(). */
static __attribute__((used)) void (*patch_all_modules(void))(void)
{
    enum nmt_redirection redirection = atomic_load(&process_redirection);
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
        patch_module(map, redirection);
    return do_nothing;
}

NMT_HOOK void nmt_under_loader_lock(void) __attribute__((ifunc("patch_all_modules")));

void nmt_imports_redirect(enum nmt_redirection redirection)
{
    atomic_store(&process_redirection, redirection);
    (void)dlsym(RTLD_DEFAULT, "nmt_under_loader_lock");
}

/* The first call comes from the shim's own _init, which under LD_PRELOAD runs before any other. */
static bool is_initial(const struct link_map *wanted)
{
    if (last_initial_module == NULL)
        for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next)
            last_initial_module = map;
    const struct link_map *map = _r_debug.r_map;
    while (map != wanted && map != last_initial_module)
        map = map->l_next;
    return map == wanted;
}

static bool announces_itself(const struct link_map *map)
{
    const Elf64_Dyn *entry = map->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != DT_INIT)
        entry++;
    return entry->d_tag == DT_INIT;
}

/* The _init of every module calls this hook of gprof's, if anything defines it: under the loader's
 * lock, after relocation, and before the module's constructors. So dlopen() needs no wrapper, which
 * would come too late for those and would stand in for the caller whose search path applies. */
NMT_HOOK void __gmon_start__(void);
void __gmon_start__(void)
{
    if (!nmt_os_is_supported())
        return;
    const struct link_map *map = nmt_link_map_at(__builtin_return_address(0));
    if (map == NULL)
        return;
    if (nmt_is_interposing() ? is_initial(map)
                             : atomic_load(&process_redirection) == NMT_REDIRECT_NONE)
        return;
    patch_module(map, NMT_REDIRECT_ALL);
    while ((map = map->l_next) != NULL) /* its dependencies */
        if (!announces_itself(map))
            patch_module(map, NMT_REDIRECT_ALL);
}
