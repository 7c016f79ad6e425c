#include "stack/cell.h"

#include "stack/cap.h"

enum {
    CELLS_PER_BATCH = 8,
    /* A shard may hold this many spare cells, and one more each time that it comes back for one
     * that it had to put back. That keeps a thread's memory small, unless it has use for more. */
    LEAST_SPARES = 32,
    MOST_SPARES = 256,
    MOST_EXTRA_SPARES = 16384, /* beyond that, for all shards together */
};

/* In an entry, with a tag and no cell: that cell was put back. */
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

/* A site's spares field is the offset of its extra. Those below this list old cells. */
static uint32_t first_extra = 1;

void nmt_cells_restart(void)
{
    first_extra = nmt_table_used_bytes(NMT_TABLE_PRIVATE);
}

struct nmt_site_extra *nmt_site_extra_of(nmt_ticket ticket)
{
    const uint32_t bytes = sizeof(struct nmt_site_extra);
    struct nmt_cell *site = nmt_site_record(ticket);
    uint32_t offset = atomic_load(&site->spares);
    if (offset < first_extra) {
        uint32_t added =
            nmt_table_append(NMT_TABLE_PRIVATE, bytes, _Alignof(struct nmt_site_extra));
        if (added == NMT_TABLE_FULL)
            return NULL;
        nmt_cap_count(bytes);
        if (atomic_compare_exchange_strong(&site->spares, &offset, added))
            offset = added;
    }
    return nmt_table_at(NMT_TABLE_PRIVATE, offset);
}

static bool has_extra(nmt_ticket ticket)
{
    return atomic_load(&nmt_site_record(ticket)->spares) >= first_extra;
}

int64_t nmt_site_live_bytes(nmt_ticket ticket)
{
    uint64_t bytes = (uint64_t)nmt_tally_live_bytes(&nmt_site_record(ticket)->tally);
    for (uint32_t number = has_extra(ticket) ? atomic_load(&nmt_site_extra_of(ticket)->newest_cell)
                                             : 0;
         number != 0; number = spare_numbered(number)->owner)
        bytes += (uint64_t)nmt_tally_live_bytes(&spare_numbered(number)->tally);
    return (int64_t)bytes;
}

static struct nmt_cell *add_spare(struct nmt_stack_state *state, nmt_ticket ticket,
                                  struct nmt_site_extra *extra)
{
    const uint32_t cell_bytes = sizeof(struct nmt_cell);
    uint32_t offset =
        nmt_batch_take(&state->cells, NMT_TABLE_CELLS, cell_bytes, CELLS_PER_BATCH * cell_bytes);
    if (offset == NMT_TABLE_FULL || offset / cell_bytes + 1 >= 1 << 24)
        return NULL;
    struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, offset);
    cell->category = nmt_site_record(ticket)->category;
    cell->stack = offset / cell_bytes + 1; /* a spare cell has no stack: this is its number */
    nmt_mirror_store(&cell->ticket, ticket);
    uint32_t newest = atomic_load(&extra->newest_cell);
    do
        cell->owner = newest;
    while (!atomic_compare_exchange_weak(&extra->newest_cell, &newest, cell->stack));
    return cell;
}

/* NULL if there is no room. */
static struct nmt_cell *take_spare(struct nmt_stack_state *state, nmt_ticket ticket,
                                   enum nmt_cell_need need)
{
    uint32_t number =
        has_extra(ticket) ? nmt_free_list_pop(&nmt_site_extra_of(ticket)->idle_cells, link_of) : 0;
    if (number != 0)
        return spare_numbered(number);
    if (need == NMT_CELL_IF_ROOM && nmt_cap_fullness() >= NMT_ROOM_FOR_ANY_STACK)
        return NULL;
    struct nmt_site_extra *extra = nmt_site_extra_of(ticket);
    return extra != NULL ? add_spare(state, ticket, extra) : NULL;
}

/* False if the entry was empty. */
static bool put_back(struct nmt_stack_state *state, uint64_t *entry)
{
    const struct nmt_cell *cell = (struct nmt_cell *)(*entry % (UINT64_C(1) << NMT_CELL_TAG_SHIFT));
    if (cell == NULL)
        return false;
    *entry = (*entry ^ (uintptr_t)cell) | WAS_PUT_BACK;
    state->held_spares--;
    nmt_free_list_push(&nmt_site_extra_of(nmt_load(&cell->ticket))->idle_cells, cell->stack,
                       link_of);
    return true;
}

static bool allow_one_more(struct nmt_stack_state *state)
{
    static _Atomic uint32_t extra_spares;
    if (LEAST_SPARES + state->earned_spares >= MOST_SPARES) {
        if (nmt_load(&extra_spares) >= MOST_EXTRA_SPARES)
            return false;
        nmt_add(&extra_spares, 1);
    }
    state->earned_spares++;
    return true;
}

static void keep_within_allowance(struct nmt_stack_state *state, bool has_come_back)
{
    if (state->held_spares < LEAST_SPARES + state->earned_spares ||
        (has_come_back && allow_one_more(state)))
        return;
    for (int tries = 0; tries < NMT_CACHED_CELLS; tries++)
        if (put_back(state, &state->cached_cells[state->eviction_hand++ % NMT_CACHED_CELLS]))
            return;
}

struct nmt_cell *nmt_cell_take_spare(struct nmt_shard *shard, nmt_ticket ticket,
                                     enum nmt_cell_need need)
{
    struct nmt_stack_state *state = nmt_stack_state_of(shard);
    if (state == NULL || !nmt_ticket_is_site(ticket))
        return NULL;
    shard->cached_cells = state->cached_cells;
    uint64_t *entry = &state->cached_cells[ticket % NMT_CACHED_CELLS];
    bool has_come_back = *entry == (nmt_cell_tag(ticket) | WAS_PUT_BACK);
    put_back(state, entry);
    keep_within_allowance(state, has_come_back);
    struct nmt_cell *cell = take_spare(state, ticket, need);
    if (cell != NULL) {
        state->held_spares++;
        *entry = nmt_cell_tag(ticket) | (uintptr_t)cell;
    }
    return cell;
}
