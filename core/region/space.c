#include "region/space.h"

#include "ledger/mirror.h"
#include "ledger/notes.h"
#include "thread/process.h"

#include <string.h>

#define RECORD_BYTES ((uint32_t)sizeof(struct nmt_space_record))

_Alignas(NMT_CACHE_LINE_BYTES) struct nmt_space_record *_Atomic nmt_process_space;

nmt_space nmt_space_count(void)
{
    return nmt_table_used_bytes(NMT_TABLE_REGION_SPACES) / RECORD_BYTES;
}

static bool make_record(nmt_space space)
{
    while (nmt_space_count() <= space) {
        if (nmt_table_append(NMT_TABLE_REGION_SPACES, RECORD_BYTES, RECORD_BYTES) == NMT_TABLE_FULL)
            return false;
    }
    return true;
}

nmt_status nmt_space_open_slow(nmt_space space, struct nmt_space_record **out)
{
    if (space == NMT_PROCESS_SPACE) {
        if (!make_record(space))
            return NMT_ENOMEM;
        atomic_store_explicit(&nmt_process_space, nmt_space_at(space), memory_order_release);
    } else if (space >= nmt_space_count() || atomic_load(&nmt_space_at(space)->name) == 0) {
        return NMT_EINVAL;
    }
    *out = nmt_space_at(space);
    return NMT_OK;
}

/* Records are named in order, so threads that race with one name meet at the same record. */
static nmt_space find_or_add(const char *name, size_t length)
{
    uint32_t text = 0;
    for (nmt_space space = 1; space < NMT_MAX_SPACES && make_record(space); space++) {
        struct nmt_space_record *record = nmt_space_at(space);
        uint32_t taken = atomic_load(&record->name);
        if (taken == 0) {
            if (text == 0 && (text = nmt_text_add(name, length)) == 0)
                break;
            if (atomic_compare_exchange_strong(&record->name, &taken, text))
                taken = text;
        }
        if (strcmp(nmt_table_at(NMT_TABLE_TEXT, taken), name) == 0) {
            nmt_mirror_shared(&record->name);
            return space;
        }
    }
    nmt_note_loss(NMT_LOSS_REGION_FAILURES);
    return NMT_NO_SPACE;
}

nmt_space nmt_space_get(const char *name)
{
    size_t length = name != NULL ? strnlen(name, NMT_MAX_SPACE_NAME_BYTES + 1) : 0;
    if (length == 0 || length > NMT_MAX_SPACE_NAME_BYTES) {
        nmt_bad_call();
        return NMT_NO_SPACE;
    }
    return nmt_start() ? find_or_add(name, length) : NMT_NO_SPACE;
}
