#include "api/pool.h"

#include "api/diagnose.h"
#include "budget/callbacks.h"
#include "heap/arena.h"
#include "heap/heap.h"
#include "ledger/notes.h"
#include "ledger/own_memory.h"

#include <nmt/pool.h>

struct nmt_pool_table *_Atomic nmt_pools[NMT_MAX_CATEGORIES];
struct nmt_pool_table *_Atomic nmt_newest_pool_table;

#define EACH_TABLE(table, pool)                                                                    \
    for (struct nmt_pool_table *table = (pool); (table) != NULL;                                   \
         (table) = atomic_load(&(table)->next))

nmt_category nmt_pool_named(nmt_category name)
{
    return nmt_pool_of(name) != NULL ? name
           : nmt_start()             ? nmt_category_named(name)
                                     : NMT_NO_CATEGORY;
}

/* NULL if there is no memory. A table that loses the race for its place stays empty. */
static struct nmt_pool_table *table_for(nmt_category pool, unsigned shared_levels)
{
    for (struct nmt_pool_table *_Atomic *link = &nmt_pools[pool];;
         link = &atomic_load(link)->next) {
        struct nmt_pool_table *table = atomic_load(link);
        if (table == NULL) {
            if ((table = nmt_own_memory(sizeof *table)) == NULL)
                return NULL;
            *table = (struct nmt_pool_table){
                NMT_EMPTY_BLOCK_TABLE, link != &nmt_pools[pool] ? shared_levels : 0, .pool = pool};
            table->blocks.occupant = (uint16_t)(pool + 1);
            while (!atomic_compare_exchange_weak(&nmt_newest_pool_table, &table->older, table)) {
            }
            atomic_compare_exchange_strong(link, &(struct nmt_pool_table *){NULL}, table);
        }
        if (atomic_load(link)->shared_levels == shared_levels)
            return atomic_load(link);
    }
}

/* How many of a category's levels, from the root down, count the memory under a block already. */
static unsigned shared_levels_at(nmt_category pool, nmt_category category, uintptr_t address,
                                 size_t bytes)
{
    const uint16_t occupant = nmt_occupant_at(address);
    const nmt_category outer = occupant == 0 || occupant == pool + 1
                                   ? NMT_NO_CATEGORY
                                   : nmt_category_around(pool, address, bytes);
    if (outer == NMT_NO_CATEGORY)
        return 0;
    struct nmt_category_record *slab = nmt_category_hold(outer), *own = nmt_category_hold(category);
    struct nmt_category_record *common = own != NULL ? slab : NULL;
    while (common != NULL && !nmt_category_is_within(own, common))
        common = common->above;
    const unsigned levels = common != NULL ? common->depth + 1u : 1;
    nmt_category_release(slab);
    nmt_category_release(own);
    return levels;
}

/* A block in counted memory needs no shard, unless it has a stack or a transient. */
static struct nmt_share share_in(const struct nmt_pool_table *table, nmt_category named,
                                 size_t bytes)
{
    return (struct nmt_share){nmt_category_record(named), bytes, table->shared_levels};
}

static nmt_ticket count_in(const struct nmt_pool_table *table, nmt_category category, size_t bytes,
                           struct nmt_caller caller)
{
    if (table->shared_levels == 0)
        return nmt_charge_here(category, bytes, &caller);
    if (nmt_shard_is_open() && nmt_self.shard->level != NMT_LEVEL_DETAIL &&
        nmt_category_is_named(category)) {
        const struct nmt_share share = share_in(table, category, bytes);
        if (nmt_share_admit(&share, &(struct nmt_share){0})) {
            nmt_arenas_count_block(&share, false);
            nmt_budgets_call_back();
            return nmt_ticket_of_category(category);
        }
    }
    return nmt_request_perform(
        &(struct nmt_request){category, bytes, .shared_levels = table->shared_levels}, caller);
}

void nmt_pool_count_out(const struct nmt_pool_table *table, struct nmt_block entry)
{
    if (table->shared_levels == 0)
        return nmt_discharge_here(entry);
    if (nmt_ticket_is_stub(entry.ticket) || !nmt_start())
        return nmt_request_discharge(&(struct nmt_request){
            .replaced = entry, .replaced_shared_levels = table->shared_levels});
    const struct nmt_share share = share_in(table, nmt_ticket_category(entry.ticket), entry.bytes);
    nmt_arenas_count_block(&share, true);
    nmt_share_give_back(&share);
}

static void forget_stale(void *table, struct nmt_block entry)
{
    nmt_pool_count_out(table, entry);
    nmt_note_loss(NMT_LOSS_UNSEEN_FREES);
}

struct nmt_pool_table *nmt_pool_take(struct nmt_pool_table *pool, const void *block,
                                     struct nmt_block *entry)
{
    EACH_TABLE (table, pool) {
        if (nmt_load(&table->blocks.used_tiers) != 0 &&
            nmt_blocks_take_fast(&table->blocks, (uintptr_t)block, entry))
            return table;
    }
    EACH_TABLE (table, pool) {
        if ((*entry = nmt_blocks_take(&table->blocks, (uintptr_t)block)).ticket != NMT_NO_TICKET)
            return table;
    }
    *entry = (struct nmt_block){0};
    return NULL;
}

nmt_status nmt_pool_put(struct nmt_pool_table *table, const void *block, struct nmt_block entry)
{
    if (entry.ticket == NMT_UNTRACKED_TICKET)
        return NMT_OK;
    struct nmt_pool_table *first = nmt_pool_of(table->pool);
    EACH_TABLE (other, first) {
        const struct nmt_block stale = other != table && nmt_load(&other->blocks.used_tiers) != 0
                                           ? nmt_blocks_take(&other->blocks, (uintptr_t)block)
                                           : (struct nmt_block){0};
        if (NMT_UNLIKELY(stale.ticket != NMT_NO_TICKET))
            forget_stale(other, stale);
    }
    if (table != first && !nmt_load(&first->is_arena) && !atomic_exchange(&first->is_arena, true))
        nmt_arenas_add(nmt_category_record(table->pool), 1, 0);
    if ((entry.ticket < NMT_FIRST_WIDE_TICKET &&
         !nmt_blocks_may_hold(&table->blocks, (uintptr_t)block) &&
         nmt_blocks_put_fast(&table->blocks, (uintptr_t)block, entry)) ||
        nmt_blocks_put(&table->blocks, (uintptr_t)block, entry, forget_stale, table))
        return NMT_OK;
    nmt_pool_count_out(table, entry);
    return NMT_ENOMEM;
}

struct nmt_pool_table *nmt_pool_destination(nmt_category pool, nmt_category category,
                                            const void *block, size_t bytes, nmt_ticket replaced)
{
    if (category == NMT_SAME_OWNER && replaced != NMT_NO_TICKET)
        category = nmt_ticket_owner(replaced);
    else if (category == NMT_SAME_OWNER || category == NMT_SCOPE_CATEGORY)
        category = nmt_scope_category();
    return table_for(pool, shared_levels_at(pool, category, (uintptr_t)block, bytes));
}

static NMT_NOINLINE nmt_status record_slow(nmt_category name, nmt_category category,
                                           const void *block, size_t bytes,
                                           struct nmt_caller caller)
{
    const nmt_category pool = nmt_pool_named(name);
    if (NMT_UNLIKELY(pool == NMT_NO_CATEGORY || !nmt_is_block_range(block, bytes)))
        return nmt_bad_call();
    if (!nmt_shard_is_open() && nmt_tracking_status() != NMT_OK)
        return NMT_OK;
    struct nmt_pool_table *table =
        nmt_pool_destination(pool, category, block, bytes, NMT_NO_TICKET);
    if (NMT_UNLIKELY(table == NULL))
        return NMT_ENOMEM;
    const nmt_ticket ticket = count_in(table, category, bytes, caller);
    return ticket != NMT_NO_TICKET ? nmt_pool_put(table, block, (struct nmt_block){bytes, ticket})
                                   : NMT_EBUDGET;
}

NMT_INLINE nmt_status record(nmt_category name, nmt_category category, const void *block,
                             size_t bytes)
{
    struct nmt_pool_table *pool = nmt_pool_of(name);
    const uintptr_t address = (uintptr_t)block;
    struct nmt_vacancy vacancy;
    uint64_t key;
    if (NMT_LIKELY(pool != NULL && nmt_occupant_at(address) == name + 1) &&
        NMT_LIKELY(address + bytes >= address) && !nmt_blocks_may_hold(&pool->blocks, address) &&
        nmt_blocks_vacancy(&pool->blocks, address, bytes, &vacancy)) {
        if (nmt_shard_is_open_for(&key)) {
            struct nmt_shard *shard = nmt_shard_enter_fast();
            struct nmt_streak *streak = &shard->streak;
            if (nmt_charge_fast(streak, nmt_shard_category(shard, category), bytes) ||
                (streak->in.category == category && nmt_charge_on_credit(streak, bytes))) {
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

nmt_status nmt_pool_miss(nmt_category pool)
{
    if (pool == NMT_NO_CATEGORY)
        return nmt_bad_call();
    nmt_note_unmatched_free();
    return nmt_tracking_status() == NMT_OK ? NMT_ENOENT : NMT_OK;
}

static NMT_NOINLINE nmt_status forget_slow(nmt_category name, const void *block)
{
    const nmt_category pool = nmt_pool_named(name);
    struct nmt_block entry;
    const struct nmt_pool_table *table = nmt_pool_take(nmt_pool_of(pool), block, &entry);
    if (NMT_UNLIKELY(table == NULL))
        return nmt_pool_miss(pool);
    nmt_pool_count_out(table, entry);
    return NMT_OK;
}

nmt_status nmt_pool_forget(nmt_category pool, const void *block)
{
    struct nmt_pool_table *found = nmt_pool_of(pool);
    nmt_block_word *word;
    uint32_t entry;
    if (NMT_UNLIKELY(found == NULL) ||
        !nmt_blocks_peek(&found->blocks, (uintptr_t)block, &word, &entry) ||
        !nmt_entry_is_small(entry))
        return forget_slow(pool, block);
    nmt_blocks_clear(word);
    nmt_discharge_here(nmt_entry_block(entry));
    return NMT_OK;
}

size_t nmt_pool_block_bytes(nmt_category pool, const void *block)
{
    EACH_TABLE (table, nmt_pool_of(nmt_pool_named(pool))) {
        const struct nmt_block entry = nmt_blocks_find(&table->blocks, (uintptr_t)block);
        if (entry.ticket != NMT_NO_TICKET)
            return entry.bytes;
    }
    return 0;
}

struct dropping {
    struct nmt_pool_table *table;
    const struct nmt_category_record *category;
};

static bool drop_block(void *context, uintptr_t address, struct nmt_block entry)
{
    const struct dropping *dropping = context;
    if (!nmt_is_transient(dropping->category) ||
        nmt_ticket_is_within(entry.ticket, dropping->category))
        nmt_pool_count_out(dropping->table, nmt_blocks_take(&dropping->table->blocks, address));
    return true;
}

nmt_status nmt_pool_drop(nmt_category pool)
{
    struct nmt_category_record *category = nmt_start() ? nmt_category_hold(pool) : NULL;
    if (category == NULL)
        return nmt_bad_call();
    struct nmt_pool_table *first = pool & NMT_ALIAS ? NULL : nmt_pool_of(category->named);
    EACH_TABLE (table, first)
        nmt_blocks_visit(&table->blocks, drop_block, &(struct dropping){table, category});
    if (first != NULL && !nmt_is_transient(category) && atomic_exchange(&first->is_arena, false))
        nmt_arenas_add(category, -1, 0);
    nmt_category_release(category);
    return pool & NMT_ALIAS ? NMT_ENOMEM : NMT_OK;
}
