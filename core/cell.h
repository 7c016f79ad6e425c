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

NMT_INLINE uint64_t nmt_holding_tag(nmt_ticket ticket)
{
    return (uint64_t)(ticket / NMT_HOLDINGS) << NMT_HOLDING_SHIFT;
}

/* For a ticket from NMT_FIRST_SITE up that fits in NMT_TICKET_BITS. */
NMT_INLINE bool nmt_cell_is_held(const struct nmt_shard *shard, nmt_ticket ticket,
                                 struct nmt_cell **cell)
{
    if (NMT_UNLIKELY(shard->sites == NULL))
        return false;
    uint64_t holding = shard->sites->holdings[ticket % NMT_HOLDINGS] ^ nmt_holding_tag(ticket);
    *cell = (struct nmt_cell *)holding;
    return NMT_LIKELY(holding >> NMT_HOLDING_SHIFT == 0);
}

struct nmt_cell *nmt_cell_take(struct nmt_shard *shard, nmt_ticket ticket);

/* The cell in which the shard counts a site, ready to change. NULL if the ticket, which is at least
 * NMT_FIRST_SITE, is no site's, or if there is no room. */
NMT_INLINE struct nmt_cell *nmt_cell_of(struct nmt_shard *shard, nmt_ticket ticket)
{
    struct nmt_cell *cell;
    if (!nmt_cell_is_held(shard, ticket, &cell) && (cell = nmt_cell_take(shard, ticket)) == NULL)
        return NULL;
    nmt_tally_mark_peak(&cell->tally, &cell->peak_mark, shard->peak_mark);
    return cell;
}

bool nmt_ticket_is_site(nmt_ticket ticket);

#endif
