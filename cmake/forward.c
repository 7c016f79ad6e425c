/* The public entry points of libnmt.a.
 *
 * Calls into a static library cannot be interposed, so a program that links it and is also
 * preloaded would have two trackers. The archive therefore holds the tracker under other
 * names, and each entry point jumps to the process's shared copy if it began with one.
 *
 * The API passes only integers and pointers, in registers. Each call here must be a tail call, so
 * that the tracker finds the program's frame as its caller's. */
#include "base/compiler.h"
#include "os/linux/dynamic.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <string.h>

#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARGUMENTS  a, b, c, d, e, f

typedef uintptr_t entry_point(PARAMETERS);

/* The tracker's own references are weak, and would not bring these into a static link. */
static const void *const needed[] __attribute__((used)) = {_dl_find_object, gnu_get_libc_version};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The modules up to libc are never unloaded, so the walk needs no lock. */
static entry_point *choose(const char *name, entry_point *own)
{
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        struct nmt_dynamic module = nmt_dynamic_of(map);
        if (starts_with(module.soname, "libc.so."))
            break;
        if (starts_with(module.soname, "libnmt-preload.so") ||
            starts_with(module.soname, "libnmt.so")) {
            entry_point *shared = nmt_dynamic_address(&module, name);
            return shared != NULL ? shared : own;
        }
    }
    return own;
}

#define FORWARD(name)                                                                              \
    entry_point name, name##_own;                                                                  \
    static entry_point name##_first;                                                               \
    static entry_point *_Atomic name##_target = name##_first;                                      \
                                                                                                   \
    uintptr_t name(PARAMETERS)                                                                     \
    {                                                                                              \
        return nmt_load(&name##_target)(ARGUMENTS);                                                \
    }                                                                                              \
                                                                                                   \
    static uintptr_t name##_first(PARAMETERS)                                                      \
    {                                                                                              \
        nmt_store(&name##_target, choose(#name, name##_own));                                      \
        return nmt_load(&name##_target)(ARGUMENTS);                                                \
    }

#include "api_list.h"
