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

nmt_extent nmt_extent_of_block(nmt_category pool, uintptr_t address, struct nmt_block block)
{
    /* The table is read with no ordering, so a racing block's site may not be visible yet. */
    bool is_sound = block.ticket < NMT_FIRST_SITE || nmt_ticket_is_site(block.ticket);
    return (nmt_extent){
        .base = address,
        .bytes = block.bytes,
        .kind = pool != NMT_NO_CATEGORY ? NMT_EXTENT_POOL_BLOCK : NMT_EXTENT_BLOCK,
        .category = is_sound ? nmt_ticket_category(block.ticket) : NMT_ALL,
        .pool = pool,
        .ticket = block.ticket,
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
    const uintptr_t at = (uintptr_t)address;
    nmt_extent best = {.bytes = UINT64_MAX};
    struct nmt_block_table *table;
    for (nmt_category pool = 0; (table = nmt_pool_next(&pool, at, at)) != NULL; pool++)
        consider_blocks(&best, pool, table, at);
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

struct nmt_holder nmt_holder_of(uintptr_t address, uintptr_t first_page)
{
    uintptr_t start;
    struct nmt_block block = first_page != 0
                                 ? nmt_blocks_find_large(&nmt_heap_blocks, first_page, &start)
                                 : nmt_blocks_find_around(&nmt_heap_blocks, address, &start);
    if (block.bytes >= NMT_LARGE_BLOCK_BYTES && address - start < block.bytes)
        return (struct nmt_holder){start, start + block.bytes, nmt_mix(start) + block.bytes};
    /* A region grows and shrinks as its neighbours merge with it, so its state is its identity. */
    struct nmt_space_record *space;
    struct nmt_piece piece;
    if (nmt_space_open(NMT_PROCESS_SPACE, &space) == NMT_OK &&
        nmt_tree_find(atomic_load(&space->root), address, &piece) &&
        (piece.state & NMT_STATE_COMMIT) != 0)
        return (struct nmt_holder){piece.start, piece.end, piece.state};
    return (struct nmt_holder){0};
}

struct listing {
    nmt_category category, pool;
    bool (*visit)(const nmt_extent *block, void *context);
    void *context;
    bool goes_on;
};

static bool list_block(void *context, uintptr_t address, struct nmt_block block)
{
    struct listing *listing = context;
    nmt_extent extent = nmt_extent_of_block(listing->pool, address, block);
    if (nmt_category_is_within(extent.category, listing->category))
        listing->goes_on = listing->visit(&extent, listing->context);
    return listing->goes_on;
}

nmt_status nmt_category_blocks(nmt_category category,
                               bool (*visit)(const nmt_extent *block, void *context), void *context)
{
    if (visit == NULL || !nmt_category_is_known(category))
        return NMT_EINVAL;
    struct listing listing = {category, NMT_NO_CATEGORY, visit, context, true};
    nmt_blocks_visit(&nmt_heap_blocks, list_block, &listing);
    struct nmt_block_table *table;
    for (listing.pool = 0;
         listing.goes_on && (table = nmt_pool_next(&listing.pool, 0, UINTPTR_MAX)) != NULL;
         listing.pool++)
        nmt_blocks_visit(table, list_block, &listing);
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
    if (frames == NULL || !nmt_start() || !nmt_ticket_is_site(ticket))
        return 0;
    const union nmt_site_facts *site = &nmt_site_record(ticket)->facts;
    count = NMT_MIN(count, site->depth);
    nmt_frames_visit(site->stack, (uint32_t)count, store_address, frames);
    return count;
}
