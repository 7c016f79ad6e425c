/* Cells: the counters of a site, each with one writer at a time.
 *
 * A site's own cell belongs for good to the shard that made the site. Any other shard takes a spare
 * cell from the site's pile, or adds one, and puts it back when it holds too many. Counts never
 * move from cell to cell, so their sum is right at every instant, also for a process that is
 * killed. A site has as many cells as shards have ever held it at once. */
#ifndef NMT_CELL_H
#define NMT_CELL_H

#include "site.h"
#include "tally.h"

/* A holding is one word, so that a fork never finds it half changed: a cell's address, and above it
 * the part of the ticket that the holding's place does not tell. */
#define NMT_HOLDING_SHIFT 48

NMT_INLINE struct nmt_cell *nmt_holding_cell(uint64_t holding)
{
    return (struct nmt_cell *)(holding & ((UINT64_C(1) << NMT_HOLDING_SHIFT) - 1));
}

/* The cell that the shard holds for a ticket of NMT_FIRST_SITE or more, or NULL. */
NMT_INLINE struct nmt_cell *nmt_cell_held(const struct nmt_site_cache *cache, nmt_ticket ticket)
{
    uint64_t holding = cache->holdings[ticket % NMT_HOLDINGS];
    return holding >> NMT_HOLDING_SHIFT == ticket / NMT_HOLDINGS ? nmt_holding_cell(holding) : NULL;
}

struct nmt_cell *nmt_cell_take(struct nmt_shard *shard, nmt_ticket ticket);

/* The cell in which the shard counts a site, ready to change. NULL if the ticket, which is at least
 * NMT_FIRST_SITE, is no site's, or if there is no room. */
NMT_INLINE struct nmt_cell *nmt_cell_of(struct nmt_shard *shard, nmt_ticket ticket)
{
    struct nmt_cell *cell =
        NMT_LIKELY(shard->sites != NULL) ? nmt_cell_held(shard->sites, ticket) : NULL;
    if (NMT_UNLIKELY(cell == NULL) && (cell = nmt_cell_take(shard, ticket)) == NULL)
        return NULL;
    nmt_tally_mark_peak(&cell->tally, &cell->peak_mark, shard->peak_mark);
    return cell;
}

bool nmt_ticket_is_site(nmt_ticket ticket);

#endif
