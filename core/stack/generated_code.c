/* A name is a module of the ledger with a single code, which all frames under that name share. A
 * stack holds codes and no addresses, so it keeps its names when the code moves or goes. */
#include "stack/generated_code.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "stack/code_ranges.h"
#include "stack/modules.h"
#include "thread/process.h"

#include <nmt/code.h>

#include <string.h>

static struct nmt_hash_map codes; /* by name */
static struct nmt_ranges ranges;  /* a routine's value is the code of every frame in it */

static uint32_t code_named(const char *name)
{
    size_t length = strnlen(name, NMT_MAX_CODE_NAME_BYTES);
    uint64_t key = nmt_hash_bytes(0, name, length);
    uint32_t code = nmt_hash_map_find(&codes, key);
    if (code != 0)
        return code;
    struct nmt_module description = {.kind = NMT_MODULE_NAMED, .path = nmt_text_add(name, length)};
    const struct nmt_module *module = description.path ? nmt_module_add(&description, true) : NULL;
    return module != NULL ? nmt_hash_map_insert(&codes, key, module->first_code) : 0;
}

uint32_t nmt_named_code_at(uintptr_t address)
{
    const struct nmt_routine *routine = nmt_ranges_find(&ranges, address, &(uintptr_t){0});
    return routine != NULL ? routine->value : 0;
}

static nmt_status place(const void *start, uint32_t routine)
{
    bool is_placed =
        routine != 0 && nmt_ranges_add(&ranges, nmt_untagged((uintptr_t)start), routine);
    nmt_code_has_changed();
    return is_placed ? NMT_OK : NMT_ENOMEM;
}

static bool wraps(const void *start, size_t bytes)
{
    return bytes > UINTPTR_MAX - (uintptr_t)start;
}

static bool is_tracking(void)
{
    return nmt_start() && nmt_current_level() != NMT_LEVEL_OFF;
}

nmt_status nmt_code_register(const void *start, size_t bytes, const char *name)
{
    if (name == NULL || name[0] == '\0' || bytes == 0 || bytes > NMT_MAX_CODE_BYTES ||
        wraps(start, bytes))
        return NMT_EINVAL;
    if (!is_tracking())
        return NMT_OK;
    uint32_t code = code_named(name);
    return place(start, code != 0 ? nmt_routine_for(code, (uint32_t)bytes) : 0);
}

nmt_status nmt_code_move(const void *from, const void *to)
{
    if (!is_tracking())
        return NMT_OK;
    uint32_t routine = nmt_ranges_find_start(&ranges, nmt_untagged((uintptr_t)from));
    if (routine == 0)
        return NMT_ENOENT;
    if (wraps(to, nmt_routine_at(routine)->bytes))
        return NMT_EINVAL;
    nmt_ranges_remove(&ranges, nmt_untagged((uintptr_t)from));
    return place(to, routine);
}

nmt_status nmt_code_drop(const void *start)
{
    if (!is_tracking())
        return NMT_OK;
    if (nmt_ranges_find_start(&ranges, nmt_untagged((uintptr_t)start)) == 0)
        return NMT_ENOENT;
    nmt_ranges_remove(&ranges, nmt_untagged((uintptr_t)start));
    nmt_code_has_changed();
    return NMT_OK;
}
