/* Cells: the counters of a site, each with one writer at a time.
 *
 * A site's own cell belongs for good to the shard that made the site. Any other shard takes a spare
 * cell from the site's pile, or adds one, and puts it back when its holding is needed for another
 * site. Counts never move from cell to cell, so their sum is right at every instant, also for a
 * process that is killed. A site has as many cells as shards have ever held it at once. */
#ifndef NMT_CELL_H
#define NMT_CELL_H

#include "site.h"
#include "tally.h"

struct nmt_cell *nmt_cell_take(struct nmt_shard *shard, nmt_ticket ticket);

/* The cell in which the shard counts a site, ready to change. NULL if the ticket is no site's or
 * there is no room. */
NMT_INLINE struct nmt_cell *nmt_cell_of(struct nmt_shard *shard, nmt_ticket ticket)
{
    const struct nmt_site_cache *cache = shard->sites;
    struct nmt_cell *cell;
    if (NMT_LIKELY(cache != NULL && cache->holdings[ticket % NMT_HOLDINGS].ticket == ticket))
        cell = cache->holdings[ticket % NMT_HOLDINGS].cell;
    else if ((cell = nmt_cell_take(shard, ticket)) == NULL)
        return NULL;
    nmt_tally_mark_peak(&cell->tally, &cell->peak_mark, shard->peak_mark);
    return cell;
}

bool nmt_ticket_is_site(nmt_ticket ticket);

#endif
