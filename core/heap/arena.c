#include "heap/arena.h"

#include "ledger/mirror.h"
#include "thread/stub.h"

#include <nmt/pool.h>
#include <nmt/thread.h>

/* Values that memory which was never an open arena is unlikely to hold. An arena that counts in a
 * transient has its stub instead. */
enum state {
    CLOSED,
    COUNTED = 0x6e6d7441,
    UNCOUNTED, /* opened while tracking was off */
};

NMT_INLINE void add_to_record(struct nmt_category_record *record, int64_t arenas, int64_t bytes)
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

void nmt_arenas_add(struct nmt_category_record *category, int64_t arenas, int64_t bytes)
{
    NMT_EACH_LEVEL (level, category)
        add_to_record(level, arenas, bytes);
}

static void add_stub_users(struct nmt_category_record *category, int users)
{
    NMT_EACH_TRANSIENT_LEVEL (level, category)
        atomic_fetch_add(&level->stub_users, (uint32_t)users);
}

void nmt_arenas_count_block(const struct nmt_share *share, bool is_free)
{
    const int64_t bytes = is_free ? -(int64_t)share->bytes : (int64_t)share->bytes;
    add_stub_users(share->category, is_free ? -1 : 1);
    NMT_EACH_LEVEL (level, share->category) {
        add_to_record(level, 0, bytes);
        if (level->depth >= share->least_depth)
            atomic_fetch_add(&level->inner_bytes, bytes);
    }
}

static bool has_stub(const nmt_arena *arena)
{
    return nmt_ticket_is_stub(arena->state) && nmt_ticket_behind(arena->state) != NMT_NO_TICKET;
}

/* A fork child must first let go of its parent's ledger, which starting does. */
static bool is_open(const nmt_arena *arena)
{
    return arena != NULL && nmt_start() &&
           (arena->state == UNCOUNTED || has_stub(arena) ||
            (arena->state == COUNTED && nmt_category_is_named(arena->category & ~NMT_ALIAS)));
}

static void change(nmt_arena *arena, bool closes, uint64_t bytes)
{
    if (arena->state != UNCOUNTED) {
        const nmt_ticket stub = has_stub(arena) ? arena->state : NMT_NO_TICKET;
        struct nmt_category_record *category =
            nmt_stub_hold(stub)
                ?: nmt_category_record(stub != NMT_NO_TICKET
                                           ? nmt_category_of_ticket(nmt_ticket_behind(stub))
                                           : arena->category & ~NMT_ALIAS);
        nmt_arenas_add(category, -closes, (int64_t)(bytes - arena->bytes));
        if (closes) {
            add_stub_users(category, -1);
            nmt_stub_release(stub, category);
        }
        nmt_category_release(category);
    }
    arena->bytes = bytes;
    arena->peak_bytes = NMT_MAX(arena->peak_bytes, bytes);
}

nmt_status nmt_arena_open(nmt_arena *arena, nmt_category category)
{
    if (arena == NULL)
        return nmt_bad_call();
    *arena =
        (nmt_arena){.category = category == NMT_SCOPE_CATEGORY ? nmt_scope_category() : category};
    struct nmt_category_record *record = nmt_start() ? nmt_category_hold(arena->category) : NULL;
    if (record == NULL)
        return nmt_bad_call();
    arena->state = UNCOUNTED;
    if (nmt_tracking_status() == NMT_OK) {
        arena->state = nmt_load(&record->stub) ?: COUNTED;
        add_stub_users(record, 1);
        nmt_arenas_add(record, 1, 0);
    }
    nmt_category_release(record);
    return NMT_OK;
}

nmt_status nmt_arena_resize(nmt_arena *arena, size_t bytes)
{
    if (!is_open(arena) || bytes > NMT_MAX_BLOCK_BYTES)
        return nmt_bad_call();
    change(arena, false, bytes);
    return NMT_OK;
}

nmt_status nmt_arena_close(nmt_arena *arena)
{
    if (!is_open(arena))
        return nmt_bad_call();
    change(arena, true, 0);
    arena->state = CLOSED;
    return NMT_OK;
}
