/* The tracker's way to libc's string and memory functions.
 *
 * ThreadSanitizer replaces those, and so would see the tracker's copies and comparisons but not the
 * atomics that order them. The build therefore turns every such call in the tracker, those that the
 * compiler makes up included, into one of these jumps, which lead past any replacement. */
#include "api/library/linux/jump.h"
#include "os/linux/dynamic.h"
#include "os/linux/libc.h"

#include "string_list.h"

#define DEFINE(name)                                                                               \
    nmt_any_function nmt_libc_##name, linked_##name __asm__(#name);                                \
    NMT_JUMP(nmt_libc_##name, linked_##name)
NMT_STRING_LIST(DEFINE)

static void bypass(const struct nmt_dynamic *libc, const char *name,
                   nmt_any_function *_Atomic *target)
{
    nmt_any_function *function = nmt_dynamic_address(libc, name);
    if (function != NULL)
        nmt_store(target, function);
}

__attribute__((constructor(101))) static void bind_to_libc(void)
{
    const struct link_map *map = nmt_link_map_at(nmt_libc_address());
    if (map == NULL || nmt_module_name(map)[0] == '\0')
        return; /* a static program */
    struct nmt_dynamic libc = nmt_dynamic_of(map);
#define BYPASS(name) bypass(&libc, #name, &nmt_libc_##name##_target);
    NMT_STRING_LIST(BYPASS)
}
