#include "binding.h"

#include "lookup.h"
#include "os/compiler.h"

#include <string.h>

#define MAX_HOOKS 192

static struct hook {
    const char *name;
    Elf64_Sym *symbol;
    bool is_kept;
} hooks[MAX_HOOKS];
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
    Elf64_Sym *symbol = nmt_dynamic_symbol(&shim, name);
    hooks[hook_count++] = (struct hook){name, symbol, is_kept};
    if (is_kept)
        return nmt_next_symbol(name);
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

/* By name, since a lazy import does not point at its hook yet. */
static void bypass_hook(const struct nmt_dynamic *module, struct nmt_import import, void *unused)
{
    (void)unused;
    if (hook_named(import.name) != NULL && !nmt_is_defined_ahead(import.name))
        nmt_dynamic_rebind(module, import.slot, nmt_next_symbol(import.name));
}

static void rebind_imports(void)
{
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        struct nmt_dynamic module = nmt_dynamic_of(map);
        nmt_dynamic_visit_imports(
            &module, nmt_is_in_allocator(map->l_ld) ? bypass_hook : unbind_if_withdrawn, NULL);
    }
}

void nmt_hooks_bind(void)
{
    if (hook_count != 0)
        return;
    shim = nmt_dynamic_of(nmt_shim_module());
    nmt_malloc_hooks_bind();
    nmt_operator_hooks_bind();
    nmt_extension_hooks_bind();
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
