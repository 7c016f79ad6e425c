#include "leaks/modules.h"

#include "base/compiler.h"
#include "leaks/arrays.h"
#include "report/files.h"

/* Each is known by the start of a symbol that it defines. */
static const struct runtime {
    const char *symbol, *name;
} runtimes[] = {
    {"JVM_GC", "a JVM"},
    {"_ZN2v87Isolate3New", "V8"},
    {"_cgo_topofstack", "Go"},
    {"luaJIT_setmode", "LuaJIT"},
    {"caml_startup", "OCaml"},
    {"coreclr_initialize", ".NET"},
    {"mono_jit_init", "Mono"},
    {"GC_malloc", "the Boehm collector"},
    {"_Z13JS_NewContext", "SpiderMonkey"},
};

static const char *const size_functions[] = {
    "malloc_usable_size", "nallocx",        "sallocx",     "xallocx",
    "tc_malloc_size",     "mi_usable_size", "mi_good_size"};

static void look_at_symbol(struct leak_modules *modules, const char *name, bool is_defined)
{
    for (size_t i = 0; is_defined && i < NMT_COUNT_OF(runtimes); i++)
        if (name[0] == runtimes[i].symbol[0] && nmt_has_prefix(name, runtimes[i].symbol))
            modules->hiding_runtime = runtimes[i].name;
    for (size_t i = 0; !is_defined && i < NMT_COUNT_OF(size_functions); i++)
        modules->asks_usable_size |= nmt_has_prefix(name, size_functions[i]);
    modules->has_own_heaps |= nmt_has_prefix(name, "mi_heap_");
}

static int look_at_module(Dwfl_Module *module, void **data, const char *path, Dwarf_Addr base,
                          void *context)
{
    (void)data, (void)path, (void)base;
    struct leak_modules *modules = context;
    const enum module_role role = image_role(module);
    if (role == MODULE_UNKNOWN)
        return DWARF_CB_OK;
    GElf_Addr bias;
    GElf_Phdr segment;
    Elf *elf = dwfl_module_getelf(module, &bias);
    for (int i = 0; gelf_getphdr(elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_TLS)
            modules->tls_bytes += segment.p_memsz + segment.p_align;
    const int count = role == MODULE_PROGRAM ? dwfl_module_getsymtab(module) : 0;
    for (int i = count > 0 ? dwfl_module_getsymtab_first_global(module) : 0; i < count; i++) {
        GElf_Sym symbol;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &bias, NULL, NULL, NULL);
        if (name != NULL)
            look_at_symbol(modules, name, symbol.st_shndx != SHN_UNDEF);
    }
    return DWARF_CB_OK;
}

bool leak_modules_open(struct leak_modules *modules, pid_t live_thread)
{
    *modules = (struct leak_modules){0};
    return image_list(&modules->image, live_thread) &&
           dwfl_getmodules(modules->image.dwfl, look_at_module, modules, 0) == 0;
}

void leak_modules_close(struct leak_modules *modules)
{
    image_close(&modules->image);
    free(modules->variables.at);
}

enum module_role leak_modules_role(const struct leak_modules *modules, uint64_t address)
{
    return image_role(image_module_at(&modules->image, address));
}

/* Of aliases, the shortest name is most often the public one. */
static int compare_variables(const void *a, const void *b)
{
    const struct leak_variable *one = a, *other = b;
    return NMT_ORDER(one->end, other->end) ?: NMT_ORDER(strlen(one->symbol), strlen(other->symbol));
}

/* libdw would go through all symbols for each address. */
static void list_variables(struct leak_modules *modules, Dwfl_Module *module)
{
    modules->listed = module;
    modules->variables.count = 0;
    for (int i = 0, count = dwfl_module_getsymtab(module); i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &start, NULL, NULL, NULL);
        if (name != NULL && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size > 0 &&
            !nmt_array_push(&modules->variables,
                            (struct leak_variable){start, start + symbol.st_size, name}))
            break;
    }
    nmt_array_sort(&modules->variables, compare_variables);
}

struct leak_variable leak_modules_variable(struct leak_modules *modules, Dwfl_Module *module,
                                           uint64_t address)
{
    if (modules->listed != module)
        list_variables(modules, module);
    const size_t i = LEAK_FIRST_ABOVE(modules->variables, address);
    struct leak_variable variable = {.start = UINT64_MAX};
    if (i < modules->variables.count)
        variable = modules->variables.at[i];
    variable.symbol = variable.start <= address ? variable.symbol : NULL;
    return variable;
}
