#include "api/census.h"

#include "api/pool.h"
#include "heap/heap.h"
#include "ledger/own_memory.h"

enum { RECENT_COUNTS = 128 };

struct census {
    struct nmt_census_count *recent; /* a cache of what is not recorded yet */
    uint8_t *first_ranges;           /* by site: the size range of its first block, plus one */
    uint32_t site_count;
    struct nmt_hash_map counts; /* from a ticket and a range to the offset of their count */
    uint32_t newest_chunk;
    bool is_short;
};

static struct nmt_census_chunk *chunk_at(uint32_t offset)
{
    return nmt_table_at(NMT_TABLE_TEXT, offset);
}

static bool add_chunk(struct census *census)
{
    const uint32_t offset = nmt_table_append(NMT_TABLE_TEXT, sizeof(struct nmt_census_chunk),
                                             _Alignof(struct nmt_census_chunk));
    if (offset == NMT_TABLE_FULL)
        return false;
    chunk_at(offset)->older = census->newest_chunk;
    census->newest_chunk = offset;
    return true;
}

/* NULL if there is no room. */
static struct nmt_census_count *count_for(struct census *census, nmt_ticket ticket, unsigned range)
{
    const uint64_t key = nmt_mix((uint64_t)ticket * NMT_SIZE_RANGES + range);
    uint32_t offset = nmt_hash_map_find(&census->counts, key);
    if (offset == 0) {
        if (chunk_at(census->newest_chunk)->count == NMT_CENSUS_CHUNK_COUNTS && !add_chunk(census))
            return NULL;
        struct nmt_census_chunk *chunk = chunk_at(census->newest_chunk);
        struct nmt_census_count *count = &chunk->counts[chunk->count++];
        *count = (struct nmt_census_count){.ticket = ticket, .range = range};
        offset = nmt_hash_map_insert(
            &census->counts, key, census->newest_chunk + (uint32_t)((char *)count - (char *)chunk));
    }
    return offset != 0 ? nmt_table_at(NMT_TABLE_TEXT, offset) : NULL;
}

static void record(struct census *census, const struct nmt_census_count *part)
{
    if (part->blocks == 0)
        return;
    const nmt_ticket ticket = nmt_ticket_behind(part->ticket);
    if (ticket - NMT_FIRST_SITE < census->site_count) {
        uint8_t *first = &census->first_ranges[ticket - NMT_FIRST_SITE];
        if (*first == 0)
            *first = (uint8_t)(part->range + 1);
        if (*first == part->range + 1)
            return;
    }
    struct nmt_census_count *count = count_for(census, ticket, part->range);
    census->is_short |= count == NULL;
    if (count != NULL) {
        count->bytes += part->bytes;
        count->blocks += part->blocks;
    }
}

static bool count_block(void *context, uintptr_t address, struct nmt_block block)
{
    (void)address;
    struct census *census = context;
    const unsigned range = nmt_size_range(block.bytes);
    struct nmt_census_count *part = &census->recent[(block.ticket * 7 + range) % RECENT_COUNTS];
    if (NMT_UNLIKELY(part->ticket != block.ticket || part->range != range)) {
        record(census, part);
        *part = (struct nmt_census_count){.ticket = block.ticket, .range = range};
    }
    part->bytes += block.bytes;
    part->blocks++;
    return !census->is_short;
}

/* A process that has built its heap has spent far longer on that than the census takes. But a
 * server may fork a child with a large heap for each brief request, which must not pay for it each
 * time. */
static bool is_affordable(void)
{
    enum { FREE_PIECES = 8, NS_PER_PIECE = 5000000 }; /* some thirty times what a piece takes */
    const struct nmt_ledger_header *header = nmt_header();
    uint64_t pieces = 0;
    for (enum nmt_tier tier = 0; tier < NMT_TIERS; tier++)
        pieces += nmt_load(&nmt_heap_blocks.piece_counts[tier]);
    return (nmt_load(&header->flags) & NMT_LEDGER_FORKED) == 0 || pieces <= FREE_PIECES ||
           nmt_os_unix_ns() - nmt_load(&header->started_unix_ns) >= pieces * NS_PER_PIECE;
}

void nmt_census_take(void)
{
    if (nmt_current_level() != NMT_LEVEL_DETAIL || !is_affordable())
        return;
    struct census census = {.site_count = nmt_table_used_bytes(NMT_TABLE_SITES) /
                                          sizeof(struct nmt_site_record)};
    census.first_ranges = nmt_own_memory(census.site_count + 1);
    census.recent = nmt_own_memory(RECENT_COUNTS * sizeof *census.recent);
    if (census.first_ranges == NULL || census.recent == NULL || !add_chunk(&census))
        return;
    nmt_blocks_visit(&nmt_heap_blocks, count_block, &census);
    NMT_EACH_POOL_TABLE (pool) {
        if (pool->shared_levels == 0 && !census.is_short)
            nmt_blocks_visit(&pool->blocks, count_block, &census);
    }
    for (unsigned i = 0; i < RECENT_COUNTS; i++)
        record(&census, &census.recent[i]);
    if (census.is_short)
        return;
    for (uint32_t at = census.newest_chunk; at != 0; at = chunk_at(at)->older)
        nmt_mirror_bytes(chunk_at(at), sizeof(struct nmt_census_chunk));
    nmt_mirror_store(&nmt_header()->census, census.newest_chunk);
}
