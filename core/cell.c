#include "cell.h"

#include "pile.h"

enum {
    CELLS_PER_BATCH = 8
};

bool nmt_ticket_is_site(nmt_ticket ticket)
{
    return ticket - NMT_FIRST_SITE <
               nmt_table_used_bytes(NMT_TABLE_SITES) / sizeof(struct nmt_cell) &&
           nmt_load(&nmt_site_record(ticket)->ticket) == ticket;
}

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

/* Returns its number, or 0. */
static uint32_t take_spare(struct nmt_site_cache *cache, struct nmt_cell *site)
{
    nmt_pile *pile = pile_of(site);
    uint32_t number = pile != NULL ? nmt_pile_pop(pile, link_of) : 0;
    if (number != 0 || pile == NULL)
        return number;

    const uint32_t cell_bytes = sizeof(struct nmt_cell);
    uint32_t offset =
        nmt_batch_take(&cache->cells, NMT_TABLE_CELLS, cell_bytes, CELLS_PER_BATCH * cell_bytes);
    if (offset == NMT_TABLE_FULL)
        return 0;
    struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, offset);
    cell->category = site->category;
    nmt_publish_store(&cell->ticket, nmt_load(&site->ticket));
    return offset / cell_bytes + 1;
}

/* The holding is empty while it changes, in case another thread forks and the child takes over
 * this shard. */
static void replace(struct nmt_holding *holding, struct nmt_holding wanted)
{
    struct nmt_holding old = *holding;
    holding->ticket = NMT_NO_TICKET;
    atomic_signal_fence(memory_order_seq_cst);
    if (old.ticket != NMT_NO_TICKET && old.spare != 0)
        nmt_pile_push(pile_of(nmt_site_record(old.ticket)), old.spare, link_of);
    holding->spare = wanted.spare;
    holding->cell = wanted.cell;
    atomic_signal_fence(memory_order_seq_cst);
    holding->ticket = wanted.ticket;
}

struct nmt_cell *nmt_cell_take(struct nmt_shard *shard, nmt_ticket ticket)
{
    struct nmt_site_cache *cache = nmt_site_cache_of(shard);
    if (cache == NULL || !nmt_ticket_is_site(ticket))
        return NULL;
    struct nmt_holding wanted = {ticket, 0, nmt_site_record(ticket)};
    if (wanted.cell->owner != shard->number) {
        if ((wanted.spare = take_spare(cache, wanted.cell)) == 0)
            return NULL;
        wanted.cell = spare_numbered(wanted.spare);
    }
    replace(&cache->holdings[ticket % NMT_HOLDINGS], wanted);
    return wanted.cell;
}
