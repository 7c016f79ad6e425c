#include "binding.h"

#include "base/compiler.h"
#include "diversion.h"
#include "lookup.h"
#include "os/linux/libc.h"
#include "os/os.h"

#include <string.h>

static struct hook {
    const char *name;
    Elf64_Sym *symbol;
    bool is_kept;
} hooks[NMT_MAX_HOOKS];
static size_t hook_count;
static struct nmt_dynamic shim;
static uintptr_t lowest_withdrawn = UINTPTR_MAX, highest_withdrawn;

static void drop(struct hook *hook)
{
    uintptr_t address = shim.map->l_addr + hook->symbol->st_value;
    hook->is_kept = false;
    lowest_withdrawn = NMT_MIN(lowest_withdrawn, address);
    highest_withdrawn = NMT_MAX(highest_withdrawn, address);
}

void *nmt_binding_add(const char *name, bool is_kept)
{
    if (!nmt_os_is_supported())
        return nmt_next_symbol(name);
    Elf64_Sym *symbol = nmt_dynamic_symbol(&shim, name);
    void *next = is_kept ? nmt_next_symbol(name) : NULL;
    hooks[hook_count++] = (struct hook){name, symbol, next != NULL};
    if (next != NULL)
        return nmt_diversion_around(next);
    drop(&hooks[hook_count - 1]);
    return NULL;
}

static const struct hook *hook_named(const char *name)
{
    for (size_t i = 0; i < hook_count; i++)
        if (strcmp(hooks[i].name, name) == 0)
            return &hooks[i];
    return NULL;
}

/* The loader skips a symbol whose value is 0, in dlsym(), lazy binding and dlopen() alike. */
static void withdraw_symbols(void)
{
    struct nmt_unprotected pages;
    if (!nmt_dynamic_unprotect(&shim, shim.symbols, &pages))
        return;
    for (size_t i = 0; i < hook_count; i++)
        if (!hooks[i].is_kept)
            hooks[i].symbol->st_value = 0;
    nmt_dynamic_protect(&pages);
}

/* A weak import of a name that nobody else defines becomes NULL again. */
static void unbind_if_withdrawn(const struct nmt_dynamic *module, struct nmt_import import,
                                void *unused)
{
    (void)unused;
    uintptr_t bound = (uintptr_t)*import.slot;
    if (bound < lowest_withdrawn || bound > highest_withdrawn)
        return;
    const struct hook *hook = hook_named(import.name);
    if (hook != NULL && !hook->is_kept)
        nmt_dynamic_rebind(module, import.slot, nmt_next_symbol(import.name));
}

struct iteration {
    int (*visit)(struct dl_phdr_info *module, size_t bytes, void *context);
    void *context;
    bool wants_shim;
};

static int visit_if_wanted(struct dl_phdr_info *module, size_t bytes, void *context)
{
    const struct iteration *iteration = context;
    bool is_shim = module->dlpi_name == shim.map->l_name;
    return is_shim == iteration->wants_shim ? iteration->visit(module, bytes, iteration->context)
                                            : 0;
}

/* A shared AddressSanitizer ends the program if any library comes before it. The shim forwards all
 * that it hooks, so for that library's dl_iterate_phdr() it comes last. */
static int iterate_with_shim_last(__typeof__(visit_if_wanted) *visit, void *context)
{
    return dl_iterate_phdr(visit_if_wanted, &(struct iteration){visit, context, false})
               ?: dl_iterate_phdr(visit_if_wanted, &(struct iteration){visit, context, true});
}

static void hide_order(const struct nmt_dynamic *module, struct nmt_import import, void *unused)
{
    (void)unused;
    if (strcmp(import.name, "dl_iterate_phdr") == 0)
        nmt_dynamic_rebind(module, import.slot, iterate_with_shim_last);
}

/* By name, since a lazy import does not point at its hook yet. */
static void bypass_hook(const struct nmt_dynamic *module, struct nmt_import import, void *unused)
{
    (void)unused;
    if (hook_named(import.name) != NULL && !nmt_is_defined_ahead(import.name))
        nmt_dynamic_rebind(module, import.slot, nmt_next_symbol(import.name));
}

static void rebind_imports(void)
{
    for (const struct link_map *map = nmt_first_module(); map != NULL; map = map->l_next) {
        struct nmt_dynamic module = nmt_dynamic_of(map);
        nmt_dynamic_visit_imports(
            &module, nmt_is_in_allocator(map->l_ld) ? bypass_hook : unbind_if_withdrawn, NULL);
        if (strstr(module.soname, "asan") != NULL &&
            nmt_dynamic_symbol(&module, "__asan_init") != NULL)
            nmt_dynamic_visit_imports(&module, hide_order, NULL);
    }
}

void nmt_hooks_bind(void)
{
    if (!nmt_os_is_supported())
        nmt_malloc_hooks_bind(); /* the others look up what they forward to each time */
    if (hook_count != 0 || !nmt_os_is_supported())
        return;
    shim = nmt_dynamic_of(nmt_shim_module());
    nmt_os_watch_sandboxing(nmt_is_interposing());
    nmt_malloc_hooks_bind();
    nmt_operator_hooks_bind();
    nmt_extension_hooks_bind();
    /* Not every libc has these, and programs look for them. */
    static const char *const optional[] = {"_Fork", "pkey_mprotect", "__sbrk"};
    for (size_t i = 0; i < NMT_COUNT_OF(optional); i++)
        nmt_binding_add(optional[i], true);
    withdraw_symbols();
    if (nmt_is_interposing())
        rebind_imports();
}

void nmt_hooks_withdraw(void)
{
    for (size_t i = 0; i < hook_count; i++)
        if (hooks[i].is_kept)
            drop(&hooks[i]);
    withdraw_symbols();
    rebind_imports();
}

void *nmt_binding_next(const char *name)
{
    nmt_hooks_bind();
    return nmt_next_symbol(name);
}
