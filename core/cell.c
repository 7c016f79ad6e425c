#include "cell.h"

#include "pile.h"

enum {
    CELLS_PER_BATCH = 8,
    /* A shard may hold this many spare cells, and one more each time that it comes back for one
     * that it had to put back. That keeps a thread's memory small, unless it has use for more. */
    LEAST_SPARES = 32,
    MOST_SPARES = 256,
    MOST_EXTRA_SPARES = 16384, /* beyond that, for all shards together */
};

/* In a holding, with a tag and no cell: that cell was put back. */
#define WAS_PUT_BACK (UINT64_C(1) << 63)

/* Spare cells are numbered from 1. */
static struct nmt_cell *spare_numbered(uint32_t number)
{
    return NMT_RECORD(NMT_TABLE_CELLS, struct nmt_cell, number - 1);
}

static _Atomic uint32_t *link_of(uint32_t number)
{
    return &spare_numbered(number)->spares;
}

/* Made when a second shard first meets the site. NULL if there is no room. */
static nmt_pile *pile_of(struct nmt_cell *site)
{
    uint32_t offset = atomic_load(&site->spares), none = 0;
    if (offset == 0) {
        offset = nmt_table_append(NMT_TABLE_PRIVATE, sizeof(nmt_pile), sizeof(nmt_pile));
        if (offset == NMT_TABLE_FULL)
            return NULL;
        if (!atomic_compare_exchange_strong(&site->spares, &none, offset))
            offset = none;
    }
    return nmt_table_at(NMT_TABLE_PRIVATE, offset);
}

/* NULL if there is no room. */
static struct nmt_cell *take_spare(struct nmt_site_cache *cache, struct nmt_cell *site)
{
    nmt_pile *pile = pile_of(site);
    if (pile == NULL)
        return NULL;
    uint32_t number = nmt_pile_pop(pile, link_of);
    if (number != 0)
        return spare_numbered(number);

    const uint32_t cell_bytes = sizeof(struct nmt_cell);
    uint32_t offset =
        nmt_batch_take(&cache->cells, NMT_TABLE_CELLS, cell_bytes, CELLS_PER_BATCH * cell_bytes);
    if (offset == NMT_TABLE_FULL)
        return NULL;
    struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, offset);
    cell->category = site->category;
    cell->stack =
        offset / cell_bytes + 1; /* a spare cell has no stack, and keeps its number there */
    nmt_publish_store(&cell->ticket, nmt_load(&site->ticket));
    return cell;
}

/* False if the holding was empty. */
static bool put_back(struct nmt_site_cache *cache, uint64_t *holding)
{
    const struct nmt_cell *cell =
        (struct nmt_cell *)(*holding % (UINT64_C(1) << NMT_HOLDING_SHIFT));
    if (cell == NULL)
        return false;
    *holding = (*holding ^ (uintptr_t)cell) | WAS_PUT_BACK;
    cache->held_spares--;
    nmt_pile_push(pile_of(nmt_site_record(nmt_load(&cell->ticket))), cell->stack, link_of);
    return true;
}

static bool allow_one_more(struct nmt_site_cache *cache)
{
    static _Atomic uint32_t extra_spares;
    if (LEAST_SPARES + cache->earned_spares >= MOST_SPARES) {
        if (nmt_load(&extra_spares) >= MOST_EXTRA_SPARES)
            return false;
        nmt_add(&extra_spares, 1);
    }
    cache->earned_spares++;
    return true;
}

static void keep_within_allowance(struct nmt_site_cache *cache, bool has_come_back)
{
    if (cache->held_spares < LEAST_SPARES + cache->earned_spares ||
        (has_come_back && allow_one_more(cache)))
        return;
    for (int tries = 0; tries < NMT_HOLDINGS; tries++)
        if (put_back(cache, &cache->holdings[cache->eviction_hand++ % NMT_HOLDINGS]))
            return;
}

struct nmt_cell *nmt_cell_take_spare(struct nmt_shard *shard, nmt_ticket ticket)
{
    struct nmt_site_cache *cache = nmt_site_cache_of(shard);
    if (cache == NULL || !nmt_ticket_is_site(ticket))
        return NULL;
    shard->holdings = cache->holdings;
    uint64_t *holding = &cache->holdings[ticket % NMT_HOLDINGS];
    bool has_come_back = *holding == (nmt_holding_tag(ticket) | WAS_PUT_BACK);
    put_back(cache, holding);
    keep_within_allowance(cache, has_come_back);
    struct nmt_cell *cell = take_spare(cache, nmt_site_record(ticket));
    if (cell != NULL) {
        cache->held_spares++;
        *holding = nmt_holding_tag(ticket) | (uintptr_t)cell;
    }
    return cell;
}
