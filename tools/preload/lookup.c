/* The loader lists the modules that a program starts with in the order of symbol lookup, and never
 * unloads them. */
#include "lookup.h"

#include "os/linux/libc.h"
#include "os/os.h"

#include <dlfcn.h>
#include <string.h>

/* More than one when wrappers of malloc are stacked on an allocator. */
#define MAX_ALLOCATORS 8

/* Filled by the first call, which comes at the latest from the shim's constructor, and so before
 * a second thread can enter the shim. */
static struct layout {
    const struct link_map *shim, *libc;
    const struct link_map *first_behind; /* where the search for a next symbol starts */
    const struct link_map *allocators[MAX_ALLOCATORS];
    size_t allocator_count; /* without libc */
    /* Start-up makes a thousand lookups, nearly all in the shim and the modules up to libc. */
    struct nmt_dynamic parsed[16];
    size_t parsed_count;
} known_layout;

static const struct link_map *_Atomic other_allocators[NMT_MAX_OTHER_ALLOCATORS];
static _Atomic size_t other_allocators_end;

/* The symbols that now lead to a hook, and where they led. */
static struct alias {
    const Elf64_Sym *symbol;
    void *original;
} aliases[NMT_MAX_HOOKS];
static size_t alias_count;

extern NMT_HIDDEN const char __ehdr_start[], _etext[]; /* NOLINT: the linker's names */
extern Elf64_Dyn _DYNAMIC[];                           /* NOLINT: musl does not declare it */

bool nmt_is_in_shim(uintptr_t address)
{
    return address - (uintptr_t)__ehdr_start < (uintptr_t)_etext - (uintptr_t)__ehdr_start;
}

static const struct nmt_dynamic *dynamic_of(const struct link_map *map, struct nmt_dynamic *room)
{
    for (size_t i = 0; i < known_layout.parsed_count; i++)
        if (known_layout.parsed[i].map == map)
            return &known_layout.parsed[i];
    *room = nmt_dynamic_of(map);
    return room;
}

static void *address_in(const struct link_map *map, const char *name)
{
    struct nmt_dynamic room;
    const struct nmt_dynamic *module = dynamic_of(map, &room);
    void *address = nmt_dynamic_address(module, name);
    if (nmt_is_in_shim((uintptr_t)address) && map != known_layout.shim) {
        const Elf64_Sym *symbol = nmt_dynamic_symbol(module, name);
        for (size_t i = 0; i < alias_count; i++)
            if (aliases[i].symbol == symbol)
                return aliases[i].original;
    }
    return address;
}

static const struct link_map *first_definer(const struct link_map *from, const struct link_map *end,
                                            const char *name)
{
    for (const struct link_map *map = from; map != end; map = map->l_next)
        if (map != known_layout.shim && address_in(map, name) != NULL)
            return map;
    return NULL;
}

static bool is_late(const struct layout *layout)
{
    return layout->first_behind != layout->shim->l_next;
}

static bool is_defined_ahead(const struct layout *layout, const char *name)
{
    const struct link_map *executable = nmt_first_module();
    return first_definer(executable, is_late(layout) ? executable->l_next : layout->shim, name);
}

static void find_allocators(struct layout *layout)
{
    if (is_defined_ahead(layout, "malloc"))
        return;
    const struct link_map *map = first_definer(layout->first_behind, layout->libc, "malloc");
    for (; map != NULL && layout->allocator_count < MAX_ALLOCATORS;
         map = first_definer(map->l_next, layout->libc, "malloc"))
        layout->allocators[layout->allocator_count++] = map;
}

/* Sanitizers, fakeroot and the like wrap libc's functions. Their wrappers may allocate, or may not
 * work yet, so the shim's own calls go straight to libc. Its imports are writable for this. */
static void bind_to_libc(const struct nmt_dynamic *shim, struct nmt_import import, void *layout)
{
    void *function = address_in(((const struct layout *)layout)->libc, import.name);
    if (function != NULL && nmt_dynamic_symbol(shim, import.name) == NULL)
        *import.slot = function;
}

/* Not cold: code that is optimised for size copies a struct with memcpy(), which is not bound yet.
 */
static NMT_NOINLINE void survey(struct layout *layout)
{
    for (const struct link_map *map = nmt_first_module(); !layout->shim || !layout->libc;
         map = map->l_next) {
        if ((layout->libc == NULL || map->l_ld == _DYNAMIC) &&
            layout->parsed_count < NMT_COUNT_OF(layout->parsed))
            layout->parsed[layout->parsed_count++] = nmt_dynamic_of(map);
        if (map->l_ld == _DYNAMIC) {
            layout->shim = map;
            layout->first_behind = layout->libc != NULL ? nmt_first_module() : map->l_next;
        } else if (address_in(map, NMT_LIBC_MARK) != NULL) {
            layout->libc = map;
        }
    }
    struct nmt_dynamic shim = nmt_dynamic_of(layout->shim);
    nmt_dynamic_visit_imports(&shim, bind_to_libc, layout);
    find_allocators(layout);
}

static const struct layout *layout(void)
{
    if (NMT_UNLIKELY(known_layout.shim == NULL) && nmt_os_is_supported())
        survey(&known_layout);
    return &known_layout;
}

const struct link_map *nmt_shim_module(void)
{
    return layout()->shim;
}

bool nmt_is_interposing(void)
{
    return !is_late(layout());
}

bool nmt_is_defined_ahead(const char *name)
{
    return !nmt_os_is_supported() || is_defined_ahead(layout(), name);
}

const struct link_map *nmt_next_module(const char *name)
{
    return first_definer(layout()->first_behind, NULL, name);
}

void *nmt_next_symbol(const char *name)
{
    if (!nmt_os_is_supported())
        return dlsym(RTLD_NEXT, name);
    const struct link_map *map = nmt_next_module(name);
    return map != NULL ? address_in(map, name) : NULL;
}

void *nmt_hook_for(const char *name)
{
    bool is_api = strncmp(name, "nmt_", strlen("nmt_")) == 0;
    return is_api ? NULL : address_in(layout()->shim, name);
}

void nmt_alias_to_hook(const struct nmt_dynamic *module, const char *name)
{
    Elf64_Sym *symbol = nmt_dynamic_symbol(module, name);
    aliases[alias_count++] = (struct alias){symbol, nmt_dynamic_address(module, name)};
    symbol->st_value = (uintptr_t)nmt_hook_for(name) - module->map->l_addr;
}

static bool is_allocator(const struct layout *layout, const struct link_map *map)
{
    for (size_t i = 0; i < layout->allocator_count; i++)
        if (layout->allocators[i] == map)
            return true;
    return false;
}

bool nmt_leads_to_allocator(const char *name)
{
    const struct layout *known = layout();
    size_t count = known->allocator_count;
    const struct link_map *last = count != 0 ? known->allocators[count - 1] : known->libc;
    if (count == 0 && address_in(last, name) == NULL)
        return false; /* the usual answer, without a look at the modules before libc */
    const struct link_map *next = first_definer(known->first_behind, last->l_next, name);
    return (next == last || is_allocator(known, next)) && !is_defined_ahead(known, name) &&
           !is_defined_ahead(known, "malloc");
}

/* The map's place among the other allocators, or their end. */
static size_t place_of(const struct link_map *map)
{
    size_t place = 0;
    while (place < nmt_load(&other_allocators_end) && nmt_load(&other_allocators[place]) != map)
        place++;
    return place;
}

void nmt_mark_allocator(const struct link_map *map, bool is_marked)
{
    size_t place = place_of(is_marked ? NULL : map);
    if (is_marked || place < nmt_load(&other_allocators_end)) {
        nmt_store(&other_allocators[place], is_marked ? map : NULL);
        nmt_store(&other_allocators_end, NMT_MAX(place + 1, nmt_load(&other_allocators_end)));
    }
}

bool nmt_is_in_allocator(const void *address)
{
    const struct layout *known = layout();
    const size_t others_end = nmt_load(&other_allocators_end);
    if (known->allocator_count + others_end == 0)
        return false;
    const struct link_map *map = nmt_link_map_at(address);
    return map != NULL && (is_allocator(known, map) || place_of(map) < others_end);
}
