#include "leaks/root_names.h"

#include "report/files.h"
#include "report/symbols/names.h"

#include <inttypes.h>

/* Pointers that lie this near each other are taken to be in one variable that has no symbol. */
enum { NAMELESS_VARIABLE_BYTES = 4096 };

/* The end of .bss is an anonymous mapping, which libdw counts to no module. */
static Dwfl_Module *module_of_data(const struct leak_scan *scan, uint64_t address)
{
    const struct nmt_mapping *mapping = leak_memory_mapping(&scan->memory, address);
    while (mapping > scan->memory.mappings.all.at && mapping->name[0] != '/')
        mapping--;
    return image_module_at(&scan->modules.image, mapping->start);
}

static const char *name_variable(struct leak_scan *scan, uint64_t address, uint64_t *end,
                                 char name[PATH_MAX])
{
    Dwfl_Module *module = module_of_data(scan, address);
    const uint64_t mapping_end = leak_memory_mapping(&scan->memory, address)->end;
    *end = mapping_end;
    if (module == NULL)
        return "static data";
    const char *file = basename(dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    const struct leak_variable variable = leak_modules_variable(&scan->modules, module, address);
    char *bare = variable.symbol != NULL ? nmt_bare_name(variable.symbol) : NULL;
    GElf_Addr bias = 0;
    dwfl_module_getelf(module, &bias);
    if (bare != NULL)
        nmt_format_path(name, "variable %.1024s in %s", bare, file);
    else
        nmt_format_path(name, "static data at %s+0x%" PRIx64, file, address - bias);
    *end = bare != NULL
               ? variable.end
               : NMT_MIN(NMT_MIN(address + NAMELESS_VARIABLE_BYTES, variable.start), mapping_end);
    free(bare);
    return name;
}

static const char *name_region(const struct nmt_snapshot *snapshot, uint64_t address,
                               char name[PATH_MAX])
{
    size_t low = 0;
    for (size_t high = snapshot->regions.count; low < high;) {
        const size_t middle = (low + high) / 2;
        const struct nmt_region_row *region = &snapshot->regions.at[middle];
        if (region->space == 0 && region->base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct nmt_region_row *region = low > 0 ? &snapshot->regions.at[low - 1] : NULL;
    if (region == NULL || address - region->base >= region->bytes ||
        region->reserve_stack == NMT_EMPTY_STACK)
        return "memory that the program mapped";
    return nmt_format_path(
        name, "memory mapped by %.1024s",
        snapshot->frames.at[snapshot->nodes.at[region->reserve_stack].frame].function);
}

const char *leak_root_name(struct leak_scan *scan, struct nmt_snapshot *snapshot,
                           const struct leak_seed *seed, uint64_t *end)
{
    static const char *const names[LEAK_ROOT_KINDS] = {
        [LEAK_ROOT_THREAD_LOCAL] = "thread-local storage",
        [LEAK_ROOT_STACK] = "the stack",
        [LEAK_ROOT_REGISTERS] = "a register",
        [LEAK_ROOT_KERNEL] = "the kernel, for epoll or a timer",
        [LEAK_ROOT_NMT] = "nmt, for a callback or a new thread",
        [LEAK_ROOT_OTHER_MEMORY] = "memory that nmt did not see being mapped",
        [LEAK_ROOT_UNSEEN_BLOCK] = "a block that nmt has not seen",
    };
    char buffer[PATH_MAX];
    const char *name = names[seed->kind];
    *end = UINT64_MAX;
    if (seed->kind == LEAK_ROOT_STATIC_DATA)
        name = name_variable(scan, seed->address, end, buffer);
    else if (seed->kind == LEAK_ROOT_REGION)
        name = name_region(snapshot, seed->address, buffer);
    else if (seed->kind <= LEAK_ROOT_REGISTERS) /* the threads of a pool share a name */
        name = nmt_format_path(buffer, "%s of thread %s", name,
                               scan->threads.all.at[seed->owner].name);
    return nmt_snapshot_text(snapshot, name);
}
