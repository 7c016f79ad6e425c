/* Where the shim stands among the modules of its process, and whom it stands in front of.
 *
 * These take no lock, allocate nothing, leave errno and dlerror() alone, and work before any
 * constructor has run, so any hook may call them. */
#ifndef NMT_PRELOAD_LOOKUP_H
#define NMT_PRELOAD_LOOKUP_H

#include "base/compiler.h"
#include "os/linux/dynamic.h"

#define NMT_MAX_HOOKS 256
/* Beside the process's own: each link namespace has one, and a program may load more. */
#define NMT_MAX_OTHER_ALLOCATORS 48

/* Marks the definition of a hook. */
#define NMT_HOOK __attribute__((visibility("default")))

/* The definition that a hook forwards to, or NULL: the first after the shim or, if the shim was
 * loaded in mid-run, the first of all. Keep the result: a call takes about 100 ns a module. */
void *nmt_next_symbol(const char *name);

/* nmt_next_symbol() of a declared function, looked up on first use. */
#define NMT_NEXT(name)                                                                             \
    __extension__({                                                                                \
        static __typeof__(name) *_Atomic next_;                                                    \
        if (NMT_UNLIKELY(nmt_load(&next_) == NULL))                                                \
            nmt_store(&next_, (__typeof__(name) *)nmt_next_symbol(#name));                         \
        nmt_load(&next_);                                                                          \
    })

/* The shim's hook for an import, or NULL if it has none or has withdrawn it. */
void *nmt_hook_for(const char *name);

/* Points the module's symbol, which must be writable, at the hook of that name. nmt_next_symbol()
 * still gives what it was. Only for start-up. */
void nmt_alias_to_hook(const struct nmt_dynamic *module, const char *name);

bool nmt_is_in_shim(uintptr_t address);

/* Whether address lies in a shared library, other than libc, that implements the process's malloc
 * or is marked as an allocator. What such code maps is the memory under the heap's blocks. Its
 * calls to its own entry points must never be counted. */
bool nmt_is_in_allocator(const void *address);

/* At start-up, or under the loader's lock. */
void nmt_mark_allocator(const struct link_map *map, bool is_marked);

/* False if the shim was loaded in mid-run, and so is reached only through patched imports. */
bool nmt_is_interposing(void);

/* The module that holds nmt_next_symbol(name), or NULL. */
const struct link_map *nmt_next_module(const char *name);

/* Whether a module ahead of the shim defines name, so that the hook is passed by. In mid-run only
 * the executable counts as ahead. */
bool nmt_is_defined_ahead(const char *name);

/* Whether the hook for name is reached first, and the next definition is in a module that
 * implements the process's malloc. That is libc only if no other does. */
bool nmt_leads_to_allocator(const char *name);

const struct link_map *nmt_shim_module(void);

#endif
