#include "api/pool.h"

#include "heap/arena.h"
#include "heap/heap.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"
#include "thread/category.h"

#include <nmt/diagnose.h>
#include <nmt/pool.h>

/* How a pool's blocks count. Its first block decides. */
enum form { UNDECIDED, AS_HEAP, AS_ARENA };

struct pool {
    _Atomic enum form form;
    /* All blocks since it was last dropped lie from ~inverse_start to end: both only rise. */
    _Atomic uintptr_t inverse_start, end;
    struct nmt_block_table blocks;
};

static struct pool *_Atomic pools[NMT_MAX_CATEGORIES];
static _Atomic uint32_t pools_end; /* above the category of every pool */

NMT_INLINE struct pool *pool_of(nmt_category category)
{
    /* Acquire, pairs with the CAS in add_pool(). */
    return category < NMT_MAX_CATEGORIES
               ? atomic_load_explicit(&pools[category], memory_order_acquire)
               : NULL;
}

struct nmt_block_table *nmt_pool_next(nmt_category *category, uintptr_t first, uintptr_t last)
{
    for (uint32_t end = atomic_load(&pools_end); *category < end; ++*category) {
        struct pool *pool = pool_of(*category);
        if (pool != NULL && nmt_load(&pool->form) != UNDECIDED &&
            ~nmt_load(&pool->inverse_start) <= last && first <= nmt_load(&pool->end))
            return &pool->blocks;
    }
    return NULL;
}

NMT_INLINE bool spans(struct pool *pool, uintptr_t start, uintptr_t end)
{
    return NMT_LIKELY(start <= end && ~start <= nmt_load_plain(&pool->inverse_start) &&
                      end <= nmt_load_plain(&pool->end));
}

/* In large steps, so that threads seldom write here. */
NMT_INLINE void widen(struct pool *pool, uintptr_t start, uintptr_t end)
{
    const uintptr_t slack = (64 << 10) - 1;
    if (!spans(pool, start, end)) {
        nmt_raise(&pool->inverse_start, ~start | slack);
        nmt_raise(&pool->end, end | slack);
    }
}

/* Where two threads race, the loser's memory is lost. */
static struct pool *add_pool(nmt_category category)
{
    struct pool *fresh = nmt_own_memory(sizeof *fresh), *none = NULL;
    if (fresh != NULL)
        fresh->blocks = (struct nmt_block_table)NMT_EMPTY_BLOCK_TABLE;
    nmt_raise(&pools_end, category + 1);
    atomic_compare_exchange_strong(&pools[category], &none, fresh);
    return pool_of(category);
}

static bool is_counted_already(const void *block, nmt_category pool)
{
    nmt_extent outer;
    return nmt_address_find(block, &outer) == NMT_OK && outer.pool != pool &&
           outer.kind != NMT_EXTENT_RESERVED && outer.kind != NMT_EXTENT_ALLOCATOR;
}

/* Makes the pool and decides its form, unless another thread has. */
static NMT_COLD nmt_status open_pool(nmt_category category, const void *first_block)
{
    nmt_status status = nmt_category_is_known(category) ? nmt_tracking_status() : nmt_bad_call();
    if (status != NMT_OK)
        return status;
    struct pool *pool = pool_of(category) ?: add_pool(category);
    if (pool == NULL)
        return NMT_ENOMEM;
    enum form form = is_counted_already(first_block, category) ? AS_ARENA : AS_HEAP;
    enum form undecided = UNDECIDED;
    if (atomic_compare_exchange_strong(&pool->form, &undecided, form) && form == AS_ARENA)
        nmt_arenas_add(category, 1, 0);
    return NMT_OK;
}

/* The ticket keeps the stack for nmt_address_find(), but nothing is charged to it. */
static nmt_ticket add_to_arena(nmt_category category, uint64_t bytes, struct nmt_caller caller)
{
    struct nmt_shard *shard = nmt_shard_enter();
    if (shard == NULL)
        return NMT_UNTRACKED_TICKET;
    category = nmt_shard_category(shard, category);
    if (!nmt_category_is_known(category)) {
        nmt_bad_call();
        category = NMT_ALL;
    }
    nmt_ticket ticket = shard->level == NMT_LEVEL_DETAIL
                            ? nmt_site_here(shard, category, bytes, caller)
                            : nmt_ticket_of_category(category);
    nmt_shard_leave(shard);
    nmt_arenas_add(category, 0, (int64_t)bytes);
    return ticket;
}

NMT_INLINE void count_out(enum form form, struct nmt_block entry)
{
    if (form == AS_ARENA)
        nmt_arenas_add(nmt_ticket_category(entry.ticket), 0, -(int64_t)entry.bytes);
    else
        nmt_discharge_here(entry);
}

static void forget_stale_in_heap(struct nmt_block entry)
{
    count_out(AS_HEAP, entry);
    nmt_note_loss(NMT_LOSS_UNSEEN_FREES);
}

static void forget_stale_in_arena(struct nmt_block entry)
{
    count_out(AS_ARENA, entry);
    nmt_note_loss(NMT_LOSS_UNSEEN_FREES);
}

static NMT_NOINLINE nmt_status record_slow(nmt_category name, nmt_category category,
                                           const void *block, size_t bytes,
                                           struct nmt_caller caller)
{
    uintptr_t address = (uintptr_t)block;
    if (NMT_UNLIKELY(bytes > NMT_MAX_BLOCK_BYTES || address + bytes < address))
        return nmt_bad_call();
    struct pool *pool = pool_of(name);
    if (NMT_UNLIKELY(pool == NULL || nmt_load(&pool->form) == UNDECIDED)) {
        nmt_status status = open_pool(name, block);
        if (status != NMT_OK)
            return status == NMT_EOFF ? NMT_OK : status;
        pool = pool_of(name);
    }

    enum form form = nmt_load(&pool->form);
    struct nmt_block entry = {bytes, form == AS_ARENA ? add_to_arena(category, bytes, caller)
                                                      : nmt_charge_here(category, bytes, &caller)};
    if (NMT_UNLIKELY(entry.ticket == NMT_NO_TICKET))
        return NMT_EBUDGET;
    if (NMT_UNLIKELY(nmt_load(&pool->form) == UNDECIDED))
        nmt_store(&pool->form, form); /* a budget's callback has just dropped it */
    widen(pool, address, address + bytes);
    if (NMT_UNLIKELY(entry.ticket == NMT_UNTRACKED_TICKET))
        return NMT_OK;
    if (nmt_blocks_put(&pool->blocks, address, entry,
                       form == AS_ARENA ? forget_stale_in_arena : forget_stale_in_heap))
        return NMT_OK;
    count_out(form, entry);
    return NMT_ENOMEM;
}

NMT_INLINE nmt_status record(nmt_category name, nmt_category category, const void *block,
                             size_t bytes)
{
    struct pool *pool = pool_of(name);
    struct nmt_vacancy vacancy;
    uint64_t key;
    if (NMT_LIKELY(pool != NULL && nmt_load_plain(&pool->form) == AS_HEAP) &&
        spans(pool, (uintptr_t)block, (uintptr_t)block + bytes) &&
        !nmt_blocks_may_hold(&pool->blocks, (uintptr_t)block) &&
        nmt_blocks_vacancy(&pool->blocks, (uintptr_t)block, bytes, &vacancy)) {
        if (nmt_shard_is_open_for(&key)) {
            struct nmt_shard *shard = nmt_shard_enter_fast();
            if (nmt_charge_fast(&shard->streak, nmt_shard_category(shard, category), bytes)) {
                nmt_heap_put(shard, key, (void *)block, bytes, vacancy, NULL);
                return NMT_OK;
            }
            nmt_shard_leave_with(key);
        }
        nmt_blocks_vacate(vacancy, bytes);
    }
    return record_slow(name, category, block, bytes, NMT_CALLER());
}

nmt_status nmt_pool_record(nmt_category pool, const void *block, size_t bytes)
{
    return record(pool, pool, block, bytes);
}

nmt_status nmt_pool_record_as(nmt_category pool, nmt_category category, const void *block,
                              size_t bytes)
{
    return record(pool, category, block, bytes);
}

static NMT_COLD nmt_status miss(nmt_category pool)
{
    if (!nmt_category_is_known(pool))
        return nmt_bad_call();
    nmt_note_unmatched_free();
    return nmt_tracking_status() == NMT_OK ? NMT_ENOENT : NMT_OK;
}

static NMT_NOINLINE nmt_status forget_slow(nmt_category pool, const void *block)
{
    struct pool *found = pool_of(pool);
    struct nmt_block entry = {0};
    if (found != NULL && !nmt_blocks_take_fast(&found->blocks, (uintptr_t)block, &entry))
        entry = nmt_blocks_take(&found->blocks, (uintptr_t)block);
    if (NMT_UNLIKELY(entry.ticket == NMT_NO_TICKET))
        return miss(pool);
    count_out(nmt_load(&found->form), entry);
    return NMT_OK;
}

nmt_status nmt_pool_forget(nmt_category pool, const void *block)
{
    struct pool *found = pool_of(pool);
    nmt_block_word *word;
    uint32_t entry;
    if (NMT_UNLIKELY(found == NULL || nmt_load_plain(&found->form) != AS_HEAP) ||
        !nmt_blocks_peek(&found->blocks, (uintptr_t)block, &word, &entry) ||
        !nmt_entry_is_small(entry))
        return forget_slow(pool, block);
    nmt_blocks_clear(word);
    nmt_discharge_here(nmt_entry_block(entry));
    return NMT_OK;
}

size_t nmt_pool_block_bytes(nmt_category pool, const void *block)
{
    struct pool *found = pool_of(pool);
    return found != NULL ? nmt_blocks_find(&found->blocks, (uintptr_t)block).bytes : 0;
}

static bool drop_block(void *context, uintptr_t address, struct nmt_block entry)
{
    nmt_pool_forget(*(const nmt_category *)context, (const void *)address);
    (void)entry;
    return true;
}

nmt_status nmt_pool_drop(nmt_category pool)
{
    struct pool *found = pool_of(pool);
    if (found == NULL || nmt_load(&found->form) == UNDECIDED)
        return nmt_category_is_known(pool) ? NMT_OK : nmt_bad_call();
    nmt_blocks_visit(&found->blocks, drop_block, &pool);
    nmt_store(&found->inverse_start, 0);
    nmt_store(&found->end, 0);
    if (atomic_exchange(&found->form, UNDECIDED) == AS_ARENA)
        nmt_arenas_add(pool, -1, 0);
    return NMT_OK;
}
