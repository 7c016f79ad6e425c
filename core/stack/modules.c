#include "stack/modules.h"

#include "base/hash.h"
#include "ledger/hash_map.h"
#include "ledger/mirror.h"
#include "stack/generated_code.h"
#include "thread/process.h"

#include <limits.h>
#include <string.h>

enum { UNKNOWN_CODE = 1, FIRST_CODE = 16, WINDOW_BYTES = 64 << 10 };

struct nmt_watched_loader nmt_watched_loader;

static struct nmt_hash_map modules; /* from a fingerprint to a record's offset plus one */
static struct nmt_hash_map handles; /* from a loader's handle to a flag: a module is known by it */
static _Atomic uint64_t used_codes[2]; /* permanent, transient */
static _Atomic uint32_t generation;

static uint32_t add_record(const struct nmt_module *description, bool is_transient)
{
    /* A return address can be the byte after the module's last. */
    uint64_t bytes = (uint64_t)description->code_bytes + 1;
    uint64_t first = FIRST_CODE + nmt_add(&used_codes[is_transient], bytes);
    if (first + bytes >= NMT_FRAME_LINK - NMT_CODE_IS_TRANSIENT)
        return NMT_TABLE_FULL;
    uint32_t offset = nmt_table_append(NMT_TABLE_MODULES, sizeof *description, sizeof *description);
    if (offset == NMT_TABLE_FULL)
        return offset;

    struct nmt_module *record = nmt_table_at(NMT_TABLE_MODULES, offset);
    size_t body_bytes = sizeof *record - offsetof(struct nmt_module, path);
    memcpy(&record->path, &description->path, body_bytes);
    record->first_code = (uint32_t)first | (is_transient ? NMT_CODE_IS_TRANSIENT : 0);
    record->code_bytes = (uint32_t)bytes;
    nmt_mirror_bytes(&record->path, body_bytes);
    nmt_mirror_store(&record->kind, nmt_load(&description->kind));
    return offset;
}

const struct nmt_module *nmt_module_add(const struct nmt_module *description, bool is_transient)
{
    uint32_t offset = add_record(description, is_transient);
    return offset != NMT_TABLE_FULL ? nmt_table_at(NMT_TABLE_MODULES, offset) : NULL;
}

static uint32_t store_path(const struct nmt_os_module *module)
{
    const char *name = module->name;
    if (name[0] == '\0')
        return nmt_header()->executable;
    if (name[0] == '/' || strchr(name, '/') == NULL)
        return nmt_text_add(name, strlen(name));
    uint32_t text = nmt_table_append(NMT_TABLE_TEXT, PATH_MAX, 1);
    if (text == NMT_TABLE_FULL)
        return 0;
    char *path = nmt_table_at(NMT_TABLE_TEXT, text);
    nmt_mirror_bytes(path, nmt_os_module_path(module, path, PATH_MAX));
    return text;
}

static void describe(const struct nmt_os_module *module, struct nmt_module *record)
{
    nmt_store(&record->kind, NMT_MODULE_ELF);
    record->path = store_path(module);
    record->code_bytes = (uint32_t)NMT_MIN(module->code_end - module->code_start, UINT32_MAX - 1);
    record->file_address = module->code_start - module->bias;
    if (module->build_id_bytes != 0 && module->build_id_bytes <= sizeof record->build_id) {
        record->build_id_bytes = module->build_id_bytes;
        memcpy(record->build_id, module->build_id, module->build_id_bytes);
    } else {
        nmt_os_file_stamp(nmt_table_at(NMT_TABLE_TEXT, record->path), &record->file_bytes,
                          &record->modified_unix_ns);
    }
}

static uint64_t fingerprint(const struct nmt_os_module *module)
{
    enum { SAMPLE_BYTES = 128 };
    uint64_t hash = module->code_end - module->code_start;
    if (module->build_id_bytes != 0)
        return nmt_hash_bytes(hash, module->build_id, module->build_id_bytes);
    hash = nmt_hash_bytes(hash, module->name, strlen(module->name));
    if (module->unwind_index == NULL)
        return hash;
    size_t bytes = (size_t)(module->unwind_end - module->unwind_index);
    return nmt_hash_bytes(hash, module->unwind_index, NMT_MIN(bytes, SAMPLE_BYTES));
}

static NMT_COLD uint32_t intern(uint64_t key, uintptr_t start, const struct nmt_os_module *module)
{
    struct nmt_module description = {
        .kind = NMT_MODULE_ANONYMOUS, .code_bytes = WINDOW_BYTES, .address = start};
    if (module != NULL)
        describe(module, &description);
    uint32_t offset =
        add_record(&description, module == NULL || !nmt_os_module_is_permanent(module));
    if (offset == NMT_TABLE_FULL)
        return 0;
    uint32_t first = nmt_hash_map_insert(&modules, key, offset + 1);
    return first != 0 ? first : offset + 1;
}

static atomic_bool *flag_of_handle(const void *handle, bool may_add)
{
    uint64_t key = nmt_mix((uintptr_t)handle);
    uint32_t flag = nmt_hash_map_find(&handles, key);
    if (flag == 0 && may_add) {
        flag = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(atomic_bool), 1);
        flag = flag != NMT_TABLE_FULL ? nmt_hash_map_insert(&handles, key, flag) : 0;
    }
    return flag != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, flag) : NULL;
}

static void note_handle(const void *handle)
{
    atomic_bool *is_known = flag_of_handle(handle, true);
    if (is_known == NULL)
        nmt_store(&nmt_watched_loader.bytes, 0); /* its unloading would pass unseen */
    else if (!nmt_load(is_known))
        atomic_store(is_known, true);
}

uint32_t nmt_module_frame_code(uintptr_t address, const struct nmt_os_module *module)
{
    uint32_t named = module == NULL ? nmt_named_code_at(address - 1) : 0;
    if (named != 0)
        return named;
    uintptr_t start =
        module != NULL ? module->code_start : (address - 1) & -(uintptr_t)WINDOW_BYTES;
    uint64_t key = module != NULL ? fingerprint(module) : nmt_mix(start);
    uint32_t found = nmt_hash_map_find(&modules, key);
    if (found == 0 && (found = intern(key, start, module)) == 0)
        return UNKNOWN_CODE | NMT_CODE_IS_TRANSIENT;

    struct nmt_module *record = nmt_table_at(NMT_TABLE_MODULES, found - 1);
    if (nmt_load(&record->address) != start) {
        atomic_store(&record->address, start);
        nmt_mirror_shared(&record->address);
    }
    if (module != NULL && (record->first_code & NMT_CODE_IS_TRANSIENT) != 0)
        note_handle(module->handle);
    return address - start < record->code_bytes ? record->first_code + (uint32_t)(address - start)
                                                : UNKNOWN_CODE;
}

uint32_t nmt_code_generation(void)
{
    return atomic_load(&generation);
}

void nmt_code_has_changed(void)
{
    atomic_fetch_add(&generation, 1);
    nmt_generation_advance();
}

static void note_unload(void)
{
    nmt_walkers_forget_transient_code();
    nmt_code_has_changed();
}

void nmt_modules_start(void)
{
    nmt_os_watch_unloads(note_unload);
}

bool nmt_modules_confirm(const struct nmt_trail *trail, uint32_t depth)
{
    uintptr_t confirmed_shift = 0; /* between addresses and codes: the same throughout a module */
    for (uint32_t i = trail->count - depth + 1; i <= trail->count; i++) {
        const struct nmt_trail_frame *frame = &trail->frames[i];
        uintptr_t shift = frame->address - frame->code;
        if ((frame->code & NMT_CODE_IS_TRANSIENT) == 0 || shift == confirmed_shift)
            continue;
        struct nmt_os_module module;
        bool is_in_module = nmt_os_find_module(frame->address - 1, &module) &&
                            frame->address > module.code_start && frame->address <= module.code_end;
        if (nmt_module_frame_code(frame->address, is_in_module ? &module : NULL) != frame->code) {
            note_unload();
            return false;
        }
        confirmed_shift = shift;
    }
    return true;
}

void nmt_modules_watch_loader(void)
{
    struct nmt_os_module loader;
    if (!nmt_os_find_module(nmt_os_loader_address(), &loader))
        return;
    atomic_store(&nmt_watched_loader.start, loader.code_start);
    atomic_store(&nmt_watched_loader.bytes, loader.code_end - loader.code_start);
}

/* The loader holds its lock from the unmapping to this free, so nothing is loaded in between. */
void nmt_modules_note_loader_free(const void *block)
{
    atomic_bool *is_known = flag_of_handle(block, false);
    if (is_known != NULL && atomic_exchange(is_known, false) && nmt_start())
        note_unload();
}
