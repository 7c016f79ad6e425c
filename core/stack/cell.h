/* Cells: the counters of a site, each with one writer at a time.
 *
 * A site's own cell belongs for good to the shard that made the site. Any other shard takes a spare
 * cell from the site's free list, or adds one, and puts it back when it holds too many. Counts
 * never move from cell to cell, so their sum is right at every instant, also for a process that is
 * killed. A site has as many cells as shards have ever held it at once. */
#ifndef NMT_STACK_CELL_H
#define NMT_STACK_CELL_H

#include "base/free_list.h"
#include "stack/site.h"
#include "thread/tally.h"

/* A shard finds the spare cells that it holds in a small cache. An entry is one word, so that a
 * fork never finds it half changed: a cell's address, and above it the part of the ticket that the
 * entry's place does not tell. */
#define NMT_CELL_TAG_SHIFT 48

NMT_INLINE uint64_t nmt_cell_tag(nmt_ticket ticket)
{
    return (uint64_t)(ticket / NMT_CACHED_CELLS) << NMT_CELL_TAG_SHIFT;
}

/* The cell in which the shard counts a site, if it has one. The ticket has a record. A spare cell
 * comes first, so as not to read a cache line that the site's owner writes. */
NMT_INLINE bool nmt_cell_is_held(const struct nmt_shard *shard, nmt_ticket ticket,
                                 struct nmt_cell **cell)
{
    if (shard->cached_cells != NULL) {
        uint64_t entry = shard->cached_cells[ticket % NMT_CACHED_CELLS] ^ nmt_cell_tag(ticket);
        *cell = (struct nmt_cell *)entry;
        if (entry >> NMT_CELL_TAG_SHIFT == 0)
            return true;
    }
    *cell = nmt_site_record(ticket);
    return NMT_LIKELY((*cell)->owner == shard->site_owner);
}

/* The same, and with nothing to keep for the peak before it changes. */
NMT_INLINE bool nmt_cell_is_ready(const struct nmt_shard *shard, nmt_ticket ticket,
                                  struct nmt_cell **cell)
{
    return nmt_cell_is_held(shard, ticket, cell) &&
           NMT_LIKELY(nmt_load_plain(&(*cell)->peak_mark) >= shard->peak_mark);
}

/* What a site needs once a second shard has met it, or once stacks are shortened to it. */
struct nmt_site_extra {
    nmt_free_list idle_cells;
    _Atomic uint32_t newest_cell;        /* each spare cell's owner field names the one before */
    _Atomic uint32_t promotions, probes; /* see cap.c */
};

/* NULL if there is no room. */
struct nmt_site_extra *nmt_site_extra_of(nmt_ticket ticket);

/* The sum over its cells. */
int64_t nmt_site_live_bytes(nmt_ticket ticket);

/* After nmt_tables_restart_stacks(): the spare cells so far are not used again. */
void nmt_cells_restart(void);

/* A free must be counted in its site, so its cell may pass the cap. */
enum nmt_cell_need { NMT_CELL_IF_ROOM, NMT_CELL_ANYWAY };

struct nmt_cell *nmt_cell_take_spare(struct nmt_shard *shard, nmt_ticket ticket,
                                     enum nmt_cell_need need);

/* The same, taking one if need be, and ready to change. NULL if there is no room, or no such site.
 */
NMT_INLINE struct nmt_cell *nmt_cell_of(struct nmt_shard *shard, nmt_ticket ticket,
                                        enum nmt_cell_need need)
{
    struct nmt_cell *cell;
    if (!nmt_cell_is_held(shard, ticket, &cell) &&
        (cell = nmt_cell_take_spare(shard, ticket, need)) == NULL)
        return NULL;
    nmt_tally_mark_peak(&cell->tally, &cell->peak_mark, shard->peak_mark);
    return cell;
}

/* Whether a ticket, of any value, has a record to look at. */
NMT_INLINE bool nmt_ticket_has_record(nmt_ticket ticket)
{
    const uint32_t number = ticket - NMT_FIRST_SITE;
    return number < NMT_MAX_SITES &&
           nmt_table_reaches(NMT_TABLE_SITES, number * (uint32_t)sizeof(struct nmt_cell));
}

NMT_INLINE bool nmt_ticket_is_site(nmt_ticket ticket)
{
    return nmt_ticket_has_record(ticket) && nmt_load(&nmt_site_record(ticket)->ticket) == ticket;
}

#endif
