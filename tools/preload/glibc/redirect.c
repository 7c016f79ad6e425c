/* All patching happens under the loader's lock, which keeps the modules loaded and lets one thread
 * at a time lift the protection of a RELRO segment. */
#include "../imports.h"
#include "../lookup.h"
#include "os/linux/libc.h"

#include <dlfcn.h>

static _Atomic enum nmt_redirection process_redirection;
static const struct link_map *last_initial_module;

static void do_nothing(void)
{
}

/* dlsym() runs the resolver of an indirect function under the loader's lock. No other interface
 * both takes that lock and lets its holder call dlsym(). */
static __attribute__((used)) void (*patch_all_modules(void))(void)
{
    enum nmt_redirection redirection = atomic_load(&process_redirection);
    for (const struct link_map *map = nmt_first_module(); map != NULL; map = map->l_next)
        nmt_imports_patch(map, redirection);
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
        for (const struct link_map *map = nmt_first_module(); map != NULL; map = map->l_next)
            last_initial_module = map;
    const struct link_map *map = nmt_first_module();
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
    nmt_imports_patch(map, NMT_REDIRECT_ALL);
    while ((map = map->l_next) != NULL) /* its dependencies */
        if (!announces_itself(map))
            nmt_imports_patch(map, NMT_REDIRECT_ALL);
}
