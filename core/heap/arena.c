#include "heap/arena.h"

#include "ledger/mirror.h"
#include "thread/category.h"
#include "thread/process.h"

#include <nmt/pool.h>
#include <nmt/thread.h>

/* Values that memory which was never an open arena is unlikely to hold. */
enum state {
    CLOSED,
    COUNTED = 0x6e6d7441,
    UNCOUNTED, /* opened while tracking was off */
};

static void add_to_record(struct nmt_category_record *record, int64_t arenas, int64_t bytes)
{
    if (arenas != 0) {
        atomic_fetch_add(&record->arenas, arenas);
        nmt_mirror_shared(&record->arenas);
    }
    if (bytes == 0)
        return;
    int64_t now = (int64_t)((uint64_t)atomic_fetch_add(&record->arena_bytes, bytes) + bytes);
    nmt_mirror_shared(&record->arena_bytes);
    if (now > nmt_load(&record->arena_peak_bytes)) {
        nmt_raise(&record->arena_peak_bytes, now);
        nmt_mirror_shared(&record->arena_peak_bytes);
    }
}

void nmt_arenas_add(nmt_category category, int64_t arenas, int64_t bytes)
{
    if (!nmt_start()) /* a fork child must first let go of its parent's ledger */
        return;
    for (;; category = nmt_category_parent(category)) {
        add_to_record(nmt_category_record(category), arenas, bytes);
        if (category == NMT_ALL)
            return;
    }
}

static bool is_open(const nmt_arena *arena)
{
    return arena != NULL && (arena->state == COUNTED || arena->state == UNCOUNTED) &&
           nmt_category_is_known(arena->category);
}

static void change(nmt_arena *arena, int64_t arenas, uint64_t bytes)
{
    if (arena->state == COUNTED)
        nmt_arenas_add(arena->category, arenas, (int64_t)(bytes - arena->bytes));
    arena->bytes = bytes;
    arena->peak_bytes = NMT_MAX(arena->peak_bytes, bytes);
}

nmt_status nmt_arena_open(nmt_arena *arena, nmt_category category)
{
    if (arena == NULL)
        return nmt_bad_call();
    *arena =
        (nmt_arena){.category = category == NMT_SCOPE_CATEGORY ? nmt_scope_category() : category};
    if (!nmt_category_is_known(arena->category))
        return nmt_bad_call();
    arena->state = nmt_tracking_status() == NMT_OK ? COUNTED : UNCOUNTED;
    change(arena, 1, 0);
    return NMT_OK;
}

nmt_status nmt_arena_resize(nmt_arena *arena, size_t bytes)
{
    if (!is_open(arena) || bytes > NMT_MAX_BLOCK_BYTES)
        return nmt_bad_call();
    change(arena, 0, bytes);
    return NMT_OK;
}

nmt_status nmt_arena_close(nmt_arena *arena)
{
    if (!is_open(arena))
        return nmt_bad_call();
    change(arena, -1, 0);
    arena->state = CLOSED;
    return NMT_OK;
}
