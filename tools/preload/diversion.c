/* A hook is found only by a lookup that begins at the executable, and leads to only one allocator.
 * That leaves dlsym() on a handle, other link namespaces, and every allocator beside the process's
 * own. All of them read the defining module's symbol table, so that is where they are caught:
 *
 * - a function that a hook forwards to gets the hook's address;
 * - any other entry point of an allocator gets a thunk's. */
#include "diversion.h"

#include "extensions.h"
#include "loads.h"
#include "lookup.h"
#include "os/linux/libc.h"
#include "stack/unwind_tables.h"

#include <string.h>

/* The modules that have thunks. */
static struct diverted {
    const struct link_map *map; /* NULL if the record is free */
    const char *witness;        /* one of the names that lead to a thunk */
    bool is_loaded;
    struct nmt_thunk_owner owner;
} diverted[NMT_MAX_OTHER_ALLOCATORS];

static bool has_wrapper; /* around the process's malloc() */

/* One module's diversion. It is done twice: the first time only counts, since a block must not get
 * a thunk unless its free does. */
struct plan {
    struct nmt_dynamic module;
    bool is_libc, is_allocator;
    bool is_initial;
    size_t thunk_count, alias_count;
    struct diverted *record; /* NULL the first time */
};

static bool defines(const struct nmt_dynamic *module, const char *name)
{
    return nmt_dynamic_symbol(module, name) != NULL;
}

static bool is_libc(const struct nmt_dynamic *module)
{
    return defines(module, NMT_LIBC_MARK);
}

struct sources {
    bool has_malloc, has_mmap;
};

static void note_source(const struct nmt_dynamic *module, struct nmt_import import, void *context)
{
    struct sources *sources = context;
    sources->has_malloc |= strcmp(import.name, "malloc") == 0 && !defines(module, "malloc");
    sources->has_mmap |= strncmp(import.name, "mmap", strlen("mmap")) == 0;
}

/* Whether it has an allocator's names but passes the calls on: to malloc(), where the blocks count
 * already, or as a shim does. */
static bool is_facade(const struct nmt_dynamic *module)
{
    struct sources sources = {0};
    nmt_dynamic_visit_imports(module, note_source, &sources);
    return (sources.has_malloc && !sources.has_mmap) || defines(module, "nmt_private");
}

/* The name of the module's free(), if it is an allocator that is known to call no other. */
static const char *free_of(const struct nmt_dynamic *module)
{
    static const struct {
        const char *mark, *free;
    } kinds[] = {{NMT_LIBC_MARK, "free"},
                 {"mallocx", "free"},
                 {"tc_malloc", "tc_free"},
                 {"mi_malloc", "mi_free"},
                 {"scalable_malloc", "scalable_free"}};
    for (size_t i = 0; i < NMT_COUNT_OF(kinds); i++)
        if (defines(module, kinds[i].mark) && defines(module, kinds[i].free))
            return is_libc(module) || !is_facade(module) ? kinds[i].free : NULL;
    return NULL;
}

/* Whether malloc() or one of its like is something else, which may call the next one. */
static bool is_heap_wrapped(void)
{
    static const char *const names[] = {"malloc",   "free",          "calloc",        "realloc",
                                        "memalign", "aligned_alloc", "posix_memalign"};
    const struct link_map *known = NULL;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++) {
        const struct link_map *map = nmt_next_module(names[i]);
        const struct nmt_dynamic module = nmt_dynamic_of(map);
        if (nmt_is_defined_ahead(names[i]) || (map != known && free_of(&module) == NULL))
            return true;
        known = map;
    }
    return false;
}

void *nmt_diversion_around(void *next)
{
    if (!nmt_is_interposing() || !nmt_is_in_allocator(next))
        return next;
    const struct nmt_dynamic module = nmt_dynamic_of(nmt_link_map_at(next));
    return free_of(&module) == NULL ? nmt_thunk_around_wrapper(next) : next;
}

static bool is_behind_hook(const struct plan *plan, const char *name)
{
    return plan->is_initial && nmt_hook_for(name) != NULL &&
           nmt_next_module(name) == plan->module.map && !nmt_is_defined_ahead(name);
}

/* handler may be NULL for a function that is behind a hook. */
static void divert(struct plan *plan, const char *name, nmt_handler *handler)
{
    Elf64_Sym *symbol = nmt_dynamic_symbol(&plan->module, name);
    if (symbol == NULL || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
        return;
    const uintptr_t bias = plan->module.map->l_addr;
    if (is_behind_hook(plan, name)) {
        plan->alias_count++;
        if (plan->record != NULL)
            nmt_alias_to_hook(&plan->module, name);
    } else if (handler != NULL) {
        plan->thunk_count++;
        if (plan->record != NULL) {
            void *function = (void *)(bias + symbol->st_value);
            symbol->st_value =
                (uintptr_t)nmt_thunk_make(&plan->record->owner, function, handler) - bias;
            plan->record->witness = name;
        }
    }
}

/* A wrapper of one of these may look up another, so it must be all or none. */
static void divert_mappings(struct plan *plan)
{
    static const char *const names[] = {"mmap",     "mmap64",        "munmap", "mremap",
                                        "mprotect", "pkey_mprotect", "madvise"};
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        if (defines(&plan->module, names[i]) && !is_behind_hook(plan, names[i]))
            return;
    for (size_t i = 0; i < NMT_COUNT_OF(names); i++)
        divert(plan, names[i], NULL);
}

static void share_exit_hook_with(const void *address_in_module)
{
    const struct link_map *map = nmt_link_map_at(address_in_module);
    if (map != NULL) {
        const struct nmt_dynamic module = nmt_dynamic_of(map);
        nmt_os_share_exit_hook(nmt_dynamic_address(&module, "pthread_key_create"));
    }
}

/* The loader calls this in a new libc once that is relocated, before any constructor. */
static void *start_libc(NMT_PARAMETERS, nmt_function *next, const struct nmt_allocator *allocator,
                        struct nmt_caller caller)
{
    (void)allocator, (void)caller;
    void *result = next(NMT_ARGUMENTS);
    share_exit_hook_with((const void *)next);
    return result;
}

/* Before glibc 2.34 the keys are libpthread's. It calls this as it starts, with a table of its own.
 */
static void *start_libpthread(NMT_PARAMETERS, nmt_function *next,
                              const struct nmt_allocator *allocator, struct nmt_caller caller)
{
    (void)allocator, (void)caller;
    void *result = next(NMT_ARGUMENTS);
    share_exit_hook_with((const void *)c);
    return result;
}

static NMT_FORWARDS void *register_table(NMT_PARAMETERS, nmt_function *next,
                                         const struct nmt_allocator *allocator,
                                         struct nmt_caller caller)
{
    (void)allocator, (void)caller;
    void *result = next(NMT_ARGUMENTS);
    nmt_unwind_tables_add((const void *)a);
    return result;
}

static NMT_FORWARDS void *deregister_table(NMT_PARAMETERS, nmt_function *next,
                                           const struct nmt_allocator *allocator,
                                           struct nmt_caller caller)
{
    (void)allocator, (void)caller;
    nmt_unwind_tables_remove((const void *)a);
    return next(NMT_ARGUMENTS);
}

/* A hook could not know which of several unwinders its caller would have been bound to. */
static void divert_unwinder(struct plan *plan)
{
    divert(plan, "__register_frame", register_table);
    divert(plan, "__register_frame_info", register_table);
    divert(plan, "__deregister_frame", deregister_table);
    divert(plan, "__deregister_frame_info", deregister_table);
}

static void divert_all(struct plan *plan)
{
    if (plan->is_allocator) {
        NMT_EACH_HEAP_ENTRY (entry) {
            if (!plan->is_libc || nmt_is_own_in_libc(entry))
                divert(plan, entry->name, entry->count);
        }
    }
    divert_unwinder(plan);
    if (plan->is_libc && plan->is_initial) {
        divert_mappings(plan);
    } else if (plan->is_libc) {
        divert(plan, "__libc_early_init", start_libc);
        divert(plan, "__libc_pthread_init", start_libpthread);
    }
}

static struct diverted *record_of(const struct link_map *map)
{
    for (size_t i = 0; i < NMT_COUNT_OF(diverted); i++)
        if (diverted[i].map == map)
            return &diverted[i];
    return NULL;
}

/* libc's own calls of malloc(), as in strdup(), are the program's. */
static void adopt_allocator(const struct plan *plan)
{
    struct nmt_thunk_owner *owner = &plan->record->owner;
    owner->allocator.free = nmt_dynamic_address(&plan->module, free_of(&plan->module));
    if (plan->is_libc)
        return;
    owner->own_code = nmt_code_of(plan->module.map);
    nmt_mark_allocator(plan->module.map, true);
    nmt_heap_expect_dense_blocks();
}

/* Under a wrapper, whatever defines malloc() may be what it forwards to, but for the libc of
 * another namespace. An executable that exports an allocator calls it directly, and maps memory for
 * much else. */
static void divert_module(const struct link_map *map, bool is_initial)
{
    struct plan plan = {nmt_dynamic_of(map), .is_initial = is_initial};
    plan.is_libc = is_libc(&plan.module);
    const bool is_wrapped = has_wrapper && (is_initial || !plan.is_libc);
    plan.is_allocator = map != nmt_first_module() && free_of(&plan.module) != NULL &&
                        !(is_wrapped && defines(&plan.module, "malloc"));
    divert_all(&plan);
    struct nmt_unprotected pages;
    if (plan.thunk_count + plan.alias_count == 0 || plan.thunk_count > nmt_thunks_left() ||
        (plan.record = record_of(NULL)) == NULL ||
        !nmt_dynamic_unprotect(&plan.module, plan.module.symbols, &pages))
        return;
    *plan.record = (struct diverted){.map = plan.thunk_count != 0 ? map : NULL};
    if (plan.is_allocator && plan.thunk_count != 0)
        adopt_allocator(&plan);
    divert_all(&plan);
    nmt_dynamic_protect(&pages);
}

/* The loader may have given an unloaded module's record to a new one. */
static void note_if_loaded(const struct link_map *map)
{
    struct diverted *record = record_of(map);
    if (record != NULL) {
        const struct nmt_dynamic module = nmt_dynamic_of(map);
        const Elf64_Sym *symbol = nmt_dynamic_symbol(&module, record->witness);
        record->is_loaded = symbol != NULL && nmt_is_in_shim(map->l_addr + symbol->st_value);
    }
}

static void divert_if_new(const struct link_map *map)
{
    if (nmt_link_map_at(map->l_ld) == NULL && record_of(map) == NULL)
        divert_module(map, false);
}

static void on_load(void)
{
    nmt_visit_modules(note_if_loaded);
    for (struct diverted *each = diverted; each < diverted + NMT_COUNT_OF(diverted); each++) {
        if (each->map != NULL && !each->is_loaded) {
            nmt_mark_allocator(each->map, false);
            nmt_thunks_release(&each->owner);
            each->map = NULL;
        }
        each->is_loaded = false;
    }
    nmt_visit_modules(divert_if_new);
}

static void rebind_to_thunk(const struct nmt_dynamic *module, struct nmt_import import,
                            void *unused)
{
    (void)unused;
    void *thunk = nmt_thunk_of(*import.slot);
    if (thunk != NULL)
        nmt_dynamic_rebind(module, import.slot, thunk);
}

void nmt_diversion_start(void)
{
    has_wrapper = is_heap_wrapped();
    for (const struct link_map *map = nmt_first_module(); map != NULL; map = map->l_next)
        divert_module(map, true);
    /* These modules are relocated already. */
    for (const struct link_map *map = nmt_first_module(); diverted[0].map != NULL && map != NULL;
         map = map->l_next) {
        const struct nmt_dynamic module = nmt_dynamic_of(map);
        if (map != nmt_shim_module() && !nmt_is_in_allocator(map->l_ld))
            nmt_dynamic_visit_imports(&module, rebind_to_thunk, NULL);
    }
    nmt_loads_watch(on_load);
}
