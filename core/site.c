#include "site.h"

#include "index.h"

enum {
    SITES_PER_BATCH = 16,
    FRAME_BATCH_BYTES = 1024,
    SHORT_DEPTH = 8, /* where room is running out */
};

static struct nmt_index sites;

uint32_t nmt_batch_take(struct nmt_batch *batch, unsigned table, uint32_t bytes,
                        uint32_t batch_bytes)
{
    if (batch->next + bytes > batch->end) {
        batch_bytes = NMT_MAX(batch_bytes, NMT_ROUND_UP(bytes, NMT_CACHE_LINE_BYTES));
        uint32_t offset = nmt_table_append(table, batch_bytes, NMT_CACHE_LINE_BYTES);
        if (offset == NMT_TABLE_FULL)
            return offset;
        /* Offsets only rise, so a child that takes over this shard in between finds it empty. */
        batch->next = offset;
        atomic_signal_fence(memory_order_seq_cst);
        batch->end = offset + batch_bytes;
    }
    batch->next += bytes;
    return batch->next - bytes;
}

NMT_COLD struct nmt_site_cache *nmt_site_cache_make(struct nmt_shard *shard)
{
    enum { PAGE_BYTES = 4096, TOUCHED_BYTES = 24 << 10 };
    shard->sites =
        nmt_own_sparse_memory(NMT_ROUND_UP(sizeof *shard->sites, PAGE_BYTES), TOUCHED_BYTES);
    return shard->sites;
}

NMT_COLD nmt_ticket nmt_site_drop(nmt_category category)
{
    nmt_note_loss(NMT_LOSS_DROPPED_STACKS);
    nmt_note_flag(NMT_LEDGER_STACKLESS);
    return nmt_ticket_of_category(category);
}

/* Stores frames, outermost first, as far as they differ from the last that this shard stored.
 * Returns the index of the innermost, or NMT_TABLE_FULL. */
static uint32_t store_frames(struct nmt_site_cache *cache, const struct nmt_trail_frame *frames,
                             uint32_t count)
{
    enum { WORD_BYTES = sizeof(uint32_t), LINK_WORDS = 2 };
    uint32_t shared = 0;
    while (shared < count && shared < cache->stored_count &&
           cache->stored[shared].code == frames[shared].code)
        shared++;
    if (shared == count)
        return count > 0 ? cache->stored[count - 1].index : 0;

    uint32_t bytes = (count - shared + (shared > 0 ? LINK_WORDS : 0)) * WORD_BYTES;
    uint32_t offset = nmt_batch_take(&cache->frames, NMT_TABLE_FRAMES, bytes, FRAME_BATCH_BYTES);
    if (offset == NMT_TABLE_FULL)
        return offset;
    uint32_t *first = nmt_table_at(NMT_TABLE_FRAMES, offset), *word = first;
    if (shared > 0) {
        *word = cache->stored[shared - 1].index;
        word += LINK_WORDS;
    }
    cache->stored_count = shared;
    for (uint32_t i = shared; i < count; i++, word++) {
        *word = frames[i].code;
        cache->stored[i] =
            (struct nmt_stored_frame){*word, offset / WORD_BYTES + (uint32_t)(word - first)};
    }
    nmt_publish_bytes(first, bytes);
    cache->stored_count = count;
    return cache->stored[count - 1].index;
}

static uint64_t key_of(nmt_category category, struct nmt_stack stack)
{
    return (stack.hash + ((uint64_t)category << 2 | stack.end) + 1) * NMT_TRAIL_BASE;
}

/* Returns the site that won the key, or NMT_NO_TICKET. One that lost stays empty. */
static nmt_ticket add_site(struct nmt_shard *shard, nmt_category category, struct nmt_stack stack,
                           uint32_t stored_count)
{
    struct nmt_site_cache *cache = shard->sites;
    const struct nmt_trail *trail = &cache->walker.trail;
    const uint32_t cell_bytes = sizeof(struct nmt_cell);
    uint32_t offset =
        nmt_batch_take(&cache->sites, NMT_TABLE_SITES, cell_bytes, SITES_PER_BATCH * cell_bytes);
    nmt_ticket ticket = NMT_FIRST_SITE + offset / cell_bytes;
    if (offset == NMT_TABLE_FULL)
        return NMT_NO_TICKET;
    const struct nmt_trail_frame *outermost = &trail->frames[trail->count - stored_count + 1];
    uint32_t innermost = ticket >> NMT_TICKET_BITS == 0
                             ? store_frames(cache, outermost, stored_count)
                             : NMT_TABLE_FULL;
    if (innermost == NMT_TABLE_FULL) {
        cache->sites.next = offset; /* or each failure would use up a record */
        return NMT_NO_TICKET;
    }

    struct nmt_cell *site = nmt_site_record(ticket);
    site->stack = innermost;
    site->depth = (uint16_t)stack.depth;
    site->category = (uint16_t)category;
    site->end = stack.end;
    site->owner = shard->number;
    nmt_publish_bytes(&site->stack, sizeof *site - offsetof(struct nmt_cell, stack));
    nmt_publish_store(&site->ticket, ticket);
    return nmt_index_insert(&sites, key_of(category, stack), ticket);
}

static bool is_running_out(void)
{
    const uint32_t most_sites = (UINT32_C(1) << NMT_TICKET_BITS) - NMT_FIRST_SITE;
    return nmt_room_is_short() ||
           nmt_table_used_bytes(NMT_TABLE_SITES) / sizeof(struct nmt_cell) > most_sites / 8 * 7 ||
           nmt_table_used_bytes(NMT_TABLE_FRAMES) > NMT_TABLE_MAX_BYTES / 8 * 7;
}

/* Short stacks are far fewer, so the room that is left goes a long way. */
static NMT_COLD nmt_ticket intern_shortened(struct nmt_shard *shard, nmt_category category)
{
    struct nmt_stack stack = nmt_trail_stack(&shard->sites->walker.trail, SHORT_DEPTH);
    nmt_ticket ticket = nmt_index_find(&sites, key_of(category, stack));
    if (ticket == NMT_NO_TICKET)
        ticket = add_site(shard, category, stack, stack.depth);
    if (ticket == NMT_NO_TICKET)
        return nmt_site_drop(category);
    nmt_note_loss(NMT_LOSS_SHORTENED_STACKS);
    return ticket;
}

nmt_ticket nmt_site_here(struct nmt_shard *shard, nmt_category category, struct nmt_caller caller)
{
    struct nmt_site_cache *cache = nmt_site_cache_of(shard);
    if (NMT_UNLIKELY(cache == NULL))
        return nmt_site_drop(category);
    struct nmt_stack stack = nmt_stack_here(&cache->walker, caller, shard->depth);
    nmt_ticket ticket = nmt_index_find(&sites, key_of(category, stack));
    if (NMT_LIKELY(ticket != NMT_NO_TICKET))
        return ticket;
    if (stack.depth > SHORT_DEPTH && is_running_out())
        return intern_shortened(shard, category);
    /* With the frames beyond the cut, since the next stack is likely to share them. */
    ticket = add_site(shard, category, stack, cache->walker.trail.count);
    return ticket != NMT_NO_TICKET ? ticket : nmt_site_drop(category);
}
