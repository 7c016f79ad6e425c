/* The counters of a site, each with one writer at a time.
 *
 * The narrow tally in a site's record belongs for good to the shard that made the site. Any other
 * shard, and that one once the tally is full, takes a cell from the site's free list or adds one,
 * and puts it back when it holds too many. Counts never move, so their sum is right at every
 * instant, also for a process that is killed. A site has as many cells as shards have ever held at
 * once. */
#ifndef NMT_STACK_CELL_H
#define NMT_STACK_CELL_H

#include "base/free_list.h"
#include "ledger/hash_map.h"
#include "stack/site.h"
#include "thread/tally.h"

/* A shard finds the cells that it holds in a small cache. An entry is one word, so that a fork
 * never finds it half changed: a cell's address, XORed with a tag. The tags of the tickets that
 * share an entry differ only in the bits above any address. */
#define NMT_CELL_ADDRESS_BITS 48

NMT_INLINE uint64_t nmt_cell_tag(nmt_ticket ticket)
{
    return (uint64_t)ticket * ((UINT64_C(1) << NMT_CELL_ADDRESS_BITS) / NMT_CACHED_CELLS);
}

NMT_INLINE bool nmt_cell_is_held(const struct nmt_shard *shard, nmt_ticket ticket,
                                 struct nmt_cell **cell)
{
    if (shard->cached_cells == NULL)
        return false;
    uint64_t entry = shard->cached_cells[ticket % NMT_CACHED_CELLS] ^ nmt_cell_tag(ticket);
    *cell = (struct nmt_cell *)entry;
    return entry >> NMT_CELL_ADDRESS_BITS == 0;
}

enum nmt_site_change { NMT_SITE_ALLOCATE, NMT_SITE_FREE, NMT_SITE_FREE_TEMPORARY };

/* What one block may add to a narrow tally. */
#define NMT_MAX_NARROW_BYTES (1 << (NMT_FREED_BYTES_BITS - 1))

/* These two return false, with nothing changed, if a count is full. */
NMT_INLINE bool nmt_narrow_tally_add(struct nmt_site_record *site, uint64_t bytes,
                                     enum nmt_site_change change)
{
    const bool is_free = change != NMT_SITE_ALLOCATE;
    _Atomic uint64_t *word = is_free ? &site->freed : &site->allocated;
    uint64_t sum =
        nmt_load_plain(word) + (is_free ? nmt_freed_word(bytes, change == NMT_SITE_FREE_TEMPORARY)
                                        : nmt_allocated_word(bytes));
    if (NMT_UNLIKELY((int64_t)sum < 0))
        return false;
    nmt_mirror_store_relaxed(word, sum, nmt_load(&nmt_mirror_distance));
    return true;
}

NMT_INLINE bool nmt_cell_count(struct nmt_cell *cell, uint64_t bytes, enum nmt_site_change change)
{
    const ptrdiff_t mirror = nmt_load(&nmt_mirror_distance);
    if (change == NMT_SITE_FREE_TEMPORARY) {
        uint64_t sum = nmt_load_plain(&cell->facts.word) + (1 << NMT_CELL_TEMPORARIES_SHIFT);
        if (NMT_UNLIKELY((int64_t)sum < 0)) /* is_full */
            return false;
        nmt_mirror_store_relaxed(&cell->facts.word, sum, mirror);
    }
    nmt_tally_add(&cell->tally, bytes, change != NMT_SITE_ALLOCATE, mirror);
    return true;
}

/* Counts a small block in or out of a site, and gives its category, if that takes nothing but an
 * addition. site is the ticket's record, which a free need not pass. A cell comes first, so as not
 * to read a cache line that the site's owner writes. */
NMT_INLINE bool nmt_site_count_fast(const struct nmt_shard *shard, nmt_ticket ticket,
                                    struct nmt_site_record *site, uint64_t bytes,
                                    enum nmt_site_change change, nmt_category *category)
{
    struct nmt_cell *cell;
    if (NMT_LIKELY(nmt_cell_is_held(shard, ticket, &cell))) {
        if (NMT_UNLIKELY(nmt_load_plain(&cell->peak_mark) < shard->peak_mark) ||
            !nmt_cell_count(cell, bytes, change))
            return false;
        *category = cell->facts.category;
        return true;
    }
    site = change != NMT_SITE_ALLOCATE ? nmt_site_record(ticket) : site;
    if (NMT_UNLIKELY(nmt_load_plain(&site->mark_and_owner) != shard->mark_and_owner) ||
        !nmt_narrow_tally_add(site, bytes, change))
        return false;
    *category = site->facts.category;
    return true;
}

/* A free must be counted in its site, so its cell may pass the cap. */
enum nmt_cell_need { NMT_CELL_IF_ROOM, NMT_CELL_ANYWAY };

/* The same in every case. Returns about how many blocks the shard has counted in there, plus one;
 * or 0 if there is no room for a cell. */
uint64_t nmt_site_count(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes,
                        enum nmt_site_change change, enum nmt_cell_need need);

/* What a site needs once it has a cell, or once stacks are shortened to it. */
struct nmt_site_extra {
    nmt_free_list idle_cells;
    _Atomic uint32_t newest_cell;
    _Atomic uint32_t promotions, probes; /* see cap.c */
};

/* From a ticket to the offset of its extra. A fork child may start afresh. */
extern NMT_HIDDEN struct nmt_hash_map nmt_site_extras;

/* The first may find none. The second adds one, and returns NULL if there is no room. */
struct nmt_site_extra *nmt_site_extra_in(struct nmt_hash_map *extras, nmt_ticket ticket);
struct nmt_site_extra *nmt_site_extra_of(nmt_ticket ticket);

/* Adds an idle cell to a site. NULL if there is no room. */
struct nmt_cell *nmt_cell_add(struct nmt_batch *batch, nmt_ticket ticket);

/* The cells of an extra, which may be NULL, added to sum. */
void nmt_sum_cells(struct nmt_sum *sum, const struct nmt_site_extra *extra);
int64_t nmt_site_live_bytes(nmt_ticket ticket);

/* Whether a ticket, of any value, has a record to look at. */
NMT_INLINE bool nmt_ticket_has_record(nmt_ticket ticket)
{
    const uint32_t number = ticket - NMT_FIRST_SITE;
    return number < NMT_MAX_SITES &&
           nmt_table_reaches(NMT_TABLE_SITES, number * (uint32_t)sizeof(struct nmt_site_record));
}

NMT_INLINE bool nmt_ticket_is_site(nmt_ticket ticket)
{
    /* Acquire, pairs with the store in add_record(): a site comes with its frames. */
    return nmt_ticket_has_record(ticket) &&
           atomic_load_explicit(&nmt_site_record(ticket)->facts.word, memory_order_acquire) != 0;
}

#endif
