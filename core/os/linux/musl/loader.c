/* musl only appends to its list of modules, and never unloads one. But a dlopen() that fails frees
 * what it had appended. So a module is *settled* once it has been seen outside any dlopen(), and
 * only then can its record be read without care. */
#include "os/linux/musl/loader.h"

#include "base/compiler.h"
#include "os/linux/dynamic.h"
#include "os/linux/libc.h"
#include "os/linux/memory.h"
#include "os/module_table.h"

#include <sys/auxv.h>

/* How musl's struct dso begins. */
struct module {
    struct link_map map;
    const Elf64_Phdr *headers;
    int header_count;
};

static const struct link_map *_Atomic last_settled;

static int describe_program(struct dl_phdr_info *info, size_t bytes, void *context)
{
    (void)bytes;
    struct module *program = context;
    program->map.l_addr = info->dlpi_addr;
    program->headers = info->dlpi_phdr;
    program->header_count = info->dlpi_phnum;
    return 1;
}

/* A static program's dl_iterate_phdr() takes no lock. Every thread that fills this in writes the
 * same. */
static const struct module *executable(void)
{
    static struct module program = {.map.l_name = ""};
    static atomic_bool is_known;
    if (&_dl_debug_addr != NULL)
        return (const struct module *)_dl_debug_addr->r_map;
    if (!atomic_load(&is_known)) {
        dl_iterate_phdr(describe_program, &program);
        atomic_store(&is_known, true);
    }
    return &program;
}

const struct r_debug *nmt_loader_state(void)
{
    static const struct r_debug no_loader;
    return &_dl_debug_addr != NULL ? _dl_debug_addr : &no_loader;
}

const char *nmt_module_name(const struct link_map *map)
{
    if (map == &executable()->map)
        return "";
    return map->l_name[0] != '\0' ? map->l_name : "linux-vdso.so.1";
}

/* The loader is libc. */
const void *nmt_libc_address(void)
{
    return (const void *)(nmt_loader_state()->r_brk ?: nmt_program_address());
}

uintptr_t nmt_program_address(void)
{
    return nmt_code_of(&executable()->map).start;
}

struct nmt_program_headers nmt_program_headers_of(const struct link_map *map)
{
    const struct module *module = (const struct module *)map;
    return (struct nmt_program_headers){module->headers, module->headers + module->header_count};
}

bool nmt_os_module_is_permanent(const struct nmt_os_module *module)
{
    (void)module;
    return true;
}

size_t nmt_os_malloc_spacing_bytes(uintptr_t malloc_address)
{
    (void)malloc_address;
    return 0;
}

/* The fences order these reads among themselves. */
static const struct link_map *next_of(const struct link_map *map)
{
    const struct link_map *next = *(struct link_map *const volatile *)&map->l_next;
    nmt_acquire_fence();
    return next;
}

static bool is_loader_idle(void)
{
    const bool is_idle =
        ((const volatile struct r_debug *)nmt_loader_state())->r_state == RT_CONSISTENT;
    nmt_acquire_fence();
    return is_idle;
}

/* To mislead this, a failing dlopen() would have to be under way at each look at the link, with its
 * record at the same address, and none at the looks between. */
static bool is_settled(const struct link_map *next, const struct link_map *previous)
{
    enum { LOOKS = 4 };
    for (int i = 0; i < LOOKS; i++)
        if (!is_loader_idle() || next_of(previous) != next)
            return false;
    return true;
}

static void settle(void)
{
    const struct link_map *known = atomic_load(&last_settled), *last = known ?: &executable()->map;
    for (const struct link_map *next; (next = next_of(last)) != NULL && is_settled(next, last);)
        last = next;
    if (last != known) /* if this fails, another thread has moved it on */
        atomic_compare_exchange_strong(&last_settled, &known, last);
}

static uint64_t version(void)
{
    return (uintptr_t)atomic_load(&last_settled);
}

static struct nmt_range range_of(const struct module *module, const Elf64_Phdr *segment)
{
    const uintptr_t start = module->map.l_addr + segment->p_vaddr;
    return (struct nmt_range){start, segment->p_type == PT_LOAD ? start + segment->p_memsz : start};
}

static bool visit_settled(nmt_module_visitor *visit, void *context)
{
    const struct link_map *last = atomic_load(&last_settled);
    for (const struct module *module = executable();; module = (const void *)module->map.l_next) {
        for (int i = 0; i < module->header_count; i++) {
            const struct nmt_range range = range_of(module, &module->headers[i]);
            if (range.start < range.end)
                visit(context, range, module);
        }
        if (&module->map == last)
            return true;
    }
}

/* While one thread is in dlopen(), another may be running a module that has yet to be seen. */
static NMT_COLD const struct link_map *find_unsettled(const struct link_map *map, uintptr_t address)
{
    enum { MOST_MODULES = 1024, MOST_HEADERS = 64 }; /* bound a walk through freed memory */
    struct module module;
    for (int count = 0; count < MOST_MODULES && nmt_copy_unstable(&module, map, sizeof module);
         count++, map = module.map.l_next) {
        Elf64_Phdr segment;
        for (int i = 0; i < NMT_MIN(module.header_count, MOST_HEADERS) &&
                        nmt_copy_unstable(&segment, &module.headers[i], sizeof segment);
             i++)
            if (nmt_range_holds(range_of(&module, &segment), address))
                return map;
    }
    return NULL;
}

const struct link_map *nmt_link_map_at(const void *address)
{
    static const struct nmt_module_list settled = {version, visit_settled};
    settle();
    const struct link_map *last = atomic_load(&last_settled);
    const struct link_map *map = nmt_module_table_find(&settled, (uintptr_t)address);
    return map != NULL || next_of(last) == NULL ? map
                                                : find_unsettled(next_of(last), (uintptr_t)address);
}
