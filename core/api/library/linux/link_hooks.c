/* Does for libnmt-hooks.so what the loader would do if libnmt.so exported its insides. The hooks'
 * references to those are weak, so the loader leaves them empty. Once they are filled, a hook costs
 * what it would if the loader had bound it. */
#include "api/library/hooks.h"
#include "base/compiler.h"
#include "os/linux/dynamic.h"

#include "inner_list.h"

#include <string.h>

#define DECLARE(name)              extern char inner_##name __asm__(#name);
#define DECLARE_THREAD_LOCAL(name) extern NMT_THREAD_LOCAL char inner_##name __asm__(#name);
NMT_INNER_LIST(DECLARE)
NMT_INNER_THREAD_LOCAL_LIST(DECLARE_THREAD_LOCAL)

/* What the slot of a reference holds: an address, or an offset from the thread pointer. */
struct inner_symbol {
    const char *name;
    uintptr_t value;
};

#define SYMBOL(name)              {#name, (uintptr_t)&inner_##name},
#define THREAD_LOCAL_SYMBOL(name) {#name, (uintptr_t)&inner_##name - thread_pointer},

void nmt_hooks_link(const void *address)
{
    uintptr_t thread_pointer = (uintptr_t)__builtin_thread_pointer();
    const struct inner_symbol symbols[] = {NMT_INNER_LIST(SYMBOL)
                                               NMT_INNER_THREAD_LOCAL_LIST(THREAD_LOCAL_SYMBOL)};
    struct nmt_dynamic hooks = nmt_dynamic_of(nmt_link_map_at(address));
    for (size_t i = 0; i < NMT_COUNT_OF(hooks.relocations); i++) {
        const struct nmt_relocations *table = &hooks.relocations[i];
        for (const Elf64_Rela *entry = table->first; entry < table->end; entry++) {
            const char *name = hooks.strings + hooks.symbols[ELF64_R_SYM(entry->r_info)].st_name;
            uintptr_t *slot = (uintptr_t *)(hooks.map->l_addr + entry->r_offset);
            for (size_t at = 0; at < NMT_COUNT_OF(symbols); at++)
                if (strcmp(name, symbols[at].name) == 0)
                    *slot = symbols[at].value + entry->r_addend;
        }
    }
}
