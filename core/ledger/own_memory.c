/* It is cut from chunks and never freed, with one chunk always mapped ahead. */
#include "ledger/own_memory.h"

#include "ledger/notes.h"

enum { CHUNK_BYTES = 512 << 10 };

struct chunk {
    _Atomic size_t used_bytes;
};

static struct chunk *_Atomic current, *_Atomic spare;
static atomic_bool room_is_short;

void *nmt_map_room(size_t bytes)
{
    void *room = nmt_os_reserve(bytes);
    nmt_store(&room_is_short, room == NULL);
    return room;
}

bool nmt_room_is_short(void)
{
    return nmt_load(&room_is_short);
}

static void *map_committed(size_t bytes, size_t committed_bytes)
{
    void *room = nmt_map_room(bytes);
    if (room == NULL || nmt_os_commit(room, committed_bytes))
        return room;
    nmt_os_unmap(room, bytes);
    return NULL;
}

static void *cut(struct chunk *chunk, size_t bytes)
{
    /* Whole pages stay whole, so that a sparse table touches as few as it can. */
    const size_t page_bytes = nmt_os_page_bytes();
    size_t alignment = bytes % page_bytes == 0 ? page_bytes : NMT_CACHE_LINE_BYTES;
    size_t used = nmt_load(&chunk->used_bytes), start;
    do {
        start = NMT_ROUND_UP(NMT_MAX(used, sizeof *chunk), alignment);
        if (start + bytes > CHUNK_BYTES)
            return NULL;
    } while (!atomic_compare_exchange_weak(&chunk->used_bytes, &used, start + bytes));
    return (char *)chunk + start;
}

static void keep_as_spare(struct chunk *chunk)
{
    struct chunk *none = NULL;
    if (chunk != NULL && !atomic_compare_exchange_strong(&spare, &none, chunk))
        nmt_os_unmap(chunk, CHUNK_BYTES);
}

static bool replace_chunk(struct chunk *full)
{
    struct chunk *fresh = atomic_exchange(&spare, NULL);
    if (fresh == NULL && (fresh = map_committed(CHUNK_BYTES, sizeof *fresh)) == NULL)
        return atomic_load(&current) != full;
    if (atomic_compare_exchange_strong(&current, &full, fresh))
        fresh = map_committed(CHUNK_BYTES, sizeof *fresh);
    keep_as_spare(fresh);
    return true;
}

void *nmt_own_sparse_memory(size_t bytes, size_t touched_bytes)
{
    void *memory = NULL;
    if (bytes > CHUNK_BYTES / 2) {
        memory = map_committed(bytes, bytes);
    } else {
        struct chunk *chunk;
        do {
            chunk = atomic_load(&current);
            memory = chunk != NULL ? cut(chunk, bytes) : NULL;
        } while (memory == NULL && replace_chunk(chunk));
        if (memory != NULL && !nmt_os_commit(memory, bytes))
            memory = NULL;
    }
    if (NMT_OS_CHARGES_COMMITS)
        touched_bytes = bytes;
    if (memory != NULL)
        nmt_note_own_bytes(NMT_MIN(NMT_ROUND_UP(touched_bytes, nmt_os_page_bytes()), bytes));
    return memory;
}

void *nmt_own_memory(size_t bytes)
{
    return nmt_own_sparse_memory(bytes, bytes);
}
