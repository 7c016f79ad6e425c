/* Questions about single addresses, blocks and tickets. */
#include "api/diagnose.h"

#include "api/pool.h"
#include "base/hash.h"
#include "heap/heap.h"
#include "region/query.h"
#include "region/region.h"
#include "stack/cell.h"
#include "thread/category.h"

#include <nmt/heap.h>
#include <nmt/region.h>

size_t nmt_block_bytes(const void *block)
{
    return nmt_blocks_find(&nmt_heap_blocks, (uintptr_t)block).bytes;
}

/* The table is read with no ordering, so a racing block's site may not be visible yet. */
static struct nmt_category_record *hold_owner(nmt_ticket ticket)
{
    const nmt_category named = nmt_ticket_checked_category(nmt_ticket_behind(ticket));
    return (nmt_ticket_is_stub(ticket) ? nmt_stub_hold(ticket) : NULL)
               ?: nmt_category_record(named != NMT_NO_CATEGORY ? named : NMT_ALL);
}

nmt_category nmt_ticket_owner(nmt_ticket ticket)
{
    if (ticket < NMT_FIRST_SITE)
        return nmt_category_of_ticket(ticket);
    struct nmt_category_record *owner = hold_owner(ticket);
    const nmt_category handle = nmt_category_handle(owner);
    nmt_category_release(owner);
    return handle;
}

bool nmt_ticket_is_within(nmt_ticket ticket, const struct nmt_category_record *category)
{
    struct nmt_category_record *owner = hold_owner(ticket);
    const bool is_within = nmt_category_is_within(owner, category);
    nmt_category_release(owner);
    return is_within;
}

nmt_extent nmt_extent_of_block(nmt_category pool, uintptr_t address, struct nmt_block block)
{
    return (nmt_extent){
        .base = address,
        .bytes = block.bytes,
        .kind = pool != NMT_NO_CATEGORY ? NMT_EXTENT_POOL_BLOCK : NMT_EXTENT_BLOCK,
        .category = nmt_ticket_owner(block.ticket),
        .pool = pool,
        .ticket = nmt_ticket_behind(block.ticket),
    };
}

static nmt_extent extent_of_region(const nmt_region *region)
{
    nmt_extent_kind kind =
        region->committed_by != NMT_NO_TICKET ? NMT_EXTENT_COMMITTED : NMT_EXTENT_RESERVED;
    if (region->use != NMT_REGION_PROGRAM)
        kind = region->use == NMT_REGION_ALLOCATOR ? NMT_EXTENT_ALLOCATOR : NMT_EXTENT_THREAD_STACK;
    return (nmt_extent){region->base,     region->bytes,   kind,
                        region->category, NMT_NO_CATEGORY, region->reserved_by};
}

/* Things lie inside each other, so the smallest is the innermost. */
static void consider(nmt_extent *best, nmt_extent found)
{
    if (found.bytes < best->bytes)
        *best = found;
}

static void consider_blocks(nmt_extent *best, nmt_category pool, struct nmt_block_table *table,
                            uintptr_t address)
{
    uintptr_t start;
    struct nmt_block block = nmt_blocks_find_around(table, address, &start);
    if (block.ticket != NMT_NO_TICKET)
        consider(best, nmt_extent_of_block(pool, start, block));
}

nmt_status nmt_address_find(const void *address, nmt_extent *out)
{
    if (out == NULL)
        return NMT_EINVAL;
    if (!nmt_start())
        return NMT_ENOENT;
    const uintptr_t at = nmt_untagged((uintptr_t)address);
    nmt_extent best = {.bytes = UINT64_MAX};
    NMT_EACH_POOL_TABLE (table)
        consider_blocks(&best, table->pool, &table->blocks, at);
    nmt_region region;
    if (nmt_thread_stacks_find(at, &region)) {
        region.use = NMT_REGION_THREAD_STACK;
        consider(&best, extent_of_region(&region));
    }
    consider_blocks(&best, NMT_NO_CATEGORY, &nmt_heap_blocks, at);

    if (best.bytes == UINT64_MAX) {
        if (nmt_region_find(address, &region) != NMT_OK)
            return NMT_ENOENT;
        best = extent_of_region(&region);
    }
    *out = best;
    return NMT_OK;
}

/* Unlike nmt_address_find(), it tries the quick questions first and stops at an answer. */
nmt_category nmt_category_around(nmt_category pool, uintptr_t address, size_t bytes)
{
    uintptr_t start;
    struct nmt_block outer = {.bytes = UINT64_MAX};
    NMT_EACH_POOL_TABLE (table) {
        const struct nmt_block block = table->pool != pool
                                           ? nmt_blocks_find_around(&table->blocks, address, &start)
                                           : (struct nmt_block){0};
        if (block.ticket != NMT_NO_TICKET && block.bytes >= bytes && block.bytes < outer.bytes)
            outer = block;
    }
    if (outer.ticket != NMT_NO_TICKET)
        return nmt_ticket_owner(outer.ticket);
    nmt_region region;
    if (atomic_load(&nmt_process_space) != NULL &&
        nmt_region_find((const void *)address, &region) == NMT_OK &&
        region.committed_by != NMT_NO_TICKET && region.use != NMT_REGION_ALLOCATOR)
        return region.use == NMT_REGION_PROGRAM ? region.category : NMT_ALL;
    outer = nmt_blocks_find_around(&nmt_heap_blocks, address, &start);
    if (outer.ticket != NMT_NO_TICKET)
        return nmt_ticket_owner(outer.ticket);
    return nmt_load(&nmt_has_counted_stacks) &&
                   nmt_thread_stacks_find(nmt_untagged(address), &region)
               ? NMT_ALL
               : NMT_NO_CATEGORY;
}

struct nmt_holder nmt_holder_of(uintptr_t pointer, uintptr_t first_page)
{
    const uintptr_t address = nmt_untagged(pointer), tag = pointer - address;
    uintptr_t start;
    struct nmt_block block = first_page != 0
                                 ? nmt_blocks_find_large(&nmt_heap_blocks, first_page, &start)
                                 : nmt_blocks_find_around(&nmt_heap_blocks, address, &start);
    if (block.bytes >= NMT_LARGE_BLOCK_BYTES && address - start < block.bytes)
        return (struct nmt_holder){tag + start, tag + start + block.bytes,
                                   nmt_mix(start) + block.bytes};
    /* A region grows and shrinks as its neighbours merge with it, so its state is its identity. */
    struct nmt_space_record *space;
    struct nmt_piece piece;
    if (nmt_space_open(NMT_PROCESS_SPACE, &space) == NMT_OK &&
        nmt_tree_find(atomic_load(&space->root), address, &piece) &&
        (piece.state & NMT_STATE_COMMIT) != 0)
        return (struct nmt_holder){tag + piece.start, tag + piece.end, piece.state};
    return (struct nmt_holder){0};
}

struct listing {
    struct nmt_category_record *category;
    nmt_category pool;
    bool (*visit)(const nmt_extent *block, void *context);
    void *context;
    bool goes_on;
};

static bool list_block(void *context, uintptr_t address, struct nmt_block block)
{
    struct listing *listing = context;
    if (listing->category->above == NULL || nmt_ticket_is_within(block.ticket, listing->category)) {
        const nmt_extent extent = nmt_extent_of_block(listing->pool, address, block);
        listing->goes_on = listing->visit(&extent, listing->context);
    }
    return listing->goes_on;
}

nmt_status nmt_category_blocks(nmt_category category,
                               bool (*visit)(const nmt_extent *block, void *context), void *context)
{
    struct listing listing = {visit != NULL && nmt_start() ? nmt_category_hold(category) : NULL,
                              NMT_NO_CATEGORY, visit, context, true};
    if (listing.category == NULL)
        return NMT_EINVAL;
    nmt_blocks_visit(&nmt_heap_blocks, list_block, &listing);
    NMT_EACH_POOL_TABLE (table) {
        listing.pool = table->pool;
        if (listing.goes_on)
            nmt_blocks_visit(&table->blocks, list_block, &listing);
    }
    nmt_category_release(listing.category);
    return NMT_OK;
}

/* Where the code's module was last loaded; NULL for a frame that had no name. */
static void *address_of(uint32_t code)
{
    uint32_t count = nmt_table_used_bytes(NMT_TABLE_MODULES) / sizeof(struct nmt_module);
    for (uint32_t number = 0; number < count; number++) {
        struct nmt_module *module = NMT_RECORD(NMT_TABLE_MODULES, struct nmt_module, number);
        if (atomic_load(&module->kind) != 0 && code - module->first_code < module->code_bytes)
            return (void *)(uintptr_t)(nmt_load(&module->address) + (code - module->first_code));
    }
    return NULL;
}

static void store_address(void *frames, uint32_t position, uint32_t code)
{
    ((void **)frames)[position] = address_of(code);
}

size_t nmt_ticket_stack(nmt_ticket ticket, void **frames, size_t count)
{
    ticket = nmt_ticket_behind(ticket);
    if (frames == NULL || !nmt_start() || !nmt_ticket_is_site(ticket))
        return 0;
    const union nmt_site_facts *site = &nmt_site_record(ticket)->facts;
    count = NMT_MIN(count, site->depth);
    nmt_frames_visit(site->stack, (uint32_t)count, store_address, frames);
    return count;
}
