#include "stack/cell.h"

#include "base/hash.h"
#include "stack/cap.h"

enum {
    CELLS_PER_BATCH = 8,
    /* A shard may hold this many cells, and one more each time that it comes back for one
     * that it had to put back. That keeps a thread's memory small, unless it has use for more. */
    LEAST_HELD = 32,
    MOST_HELD = 256,
    MOST_EXTRA_HELD = 16384, /* beyond that, for all shards together */
};

/* In an entry, with a tag and no cell: that cell was put back. */
#define WAS_PUT_BACK (UINT64_C(1) << 63)

struct nmt_hash_map nmt_site_extras;

/* From 1. */
static struct nmt_cell *cell_numbered(uint32_t number)
{
    return NMT_RECORD(NMT_TABLE_CELLS, struct nmt_cell, number - 1);
}

static _Atomic uint32_t *link_of(uint32_t number)
{
    return &cell_numbered(number)->link;
}

struct nmt_site_extra *nmt_site_extra_in(struct nmt_hash_map *extras, nmt_ticket ticket)
{
    uint32_t offset = nmt_hash_map_find(extras, nmt_mix(ticket));
    return offset != 0 ? nmt_table_at(NMT_TABLE_PRIVATE, offset) : NULL;
}

/* Where two threads race to add one, the loser's is lost. */
struct nmt_site_extra *nmt_site_extra_of(nmt_ticket ticket)
{
    struct nmt_site_extra *extra = nmt_site_extra_in(&nmt_site_extras, ticket);
    if (extra != NULL)
        return extra;
    uint32_t offset =
        nmt_table_append(NMT_TABLE_PRIVATE, sizeof *extra, _Alignof(struct nmt_site_extra));
    if (offset == NMT_TABLE_FULL)
        return NULL;
    nmt_cap_count(sizeof *extra + NMT_HASH_MAP_ENTRY_BYTES);
    nmt_hash_map_insert(&nmt_site_extras, nmt_mix(ticket), offset);
    return nmt_site_extra_in(&nmt_site_extras, ticket);
}

void nmt_sum_cells(struct nmt_sum *sum, const struct nmt_site_extra *extra)
{
    for (uint32_t number = extra != NULL ? atomic_load(&extra->newest_cell) : 0; number != 0;
         number = cell_numbered(number)->older)
        nmt_sum_tally(sum, &cell_numbered(number)->tally, false);
}

int64_t nmt_site_live_bytes(nmt_ticket ticket)
{
    struct nmt_sum sum = {0};
    nmt_sum_site(&sum, nmt_site_record(ticket));
    nmt_sum_cells(&sum, nmt_site_extra_in(&nmt_site_extras, ticket));
    return (int64_t)(sum.allocated_bytes - sum.freed_bytes);
}

/* Returns its number, or 0. */
static uint32_t add_cell(struct nmt_batch *batch, nmt_ticket ticket)
{
    const uint32_t bytes = sizeof(struct nmt_cell);
    struct nmt_site_extra *extra = nmt_site_extra_of(ticket);
    uint32_t offset = extra != NULL
                          ? nmt_batch_take(batch, NMT_TABLE_CELLS, bytes, CELLS_PER_BATCH * bytes)
                          : NMT_TABLE_FULL;
    if (offset == NMT_TABLE_FULL)
        return 0;
    struct nmt_cell *cell = nmt_table_at(NMT_TABLE_CELLS, offset);
    const union nmt_site_facts facts = {{.category = nmt_site_record(ticket)->facts.category}};
    nmt_mirror_store(&cell->facts.word, nmt_load(&facts.word));
    nmt_mirror_store(&cell->ticket, ticket);
    cell->older = atomic_load(&extra->newest_cell);
    while (!atomic_compare_exchange_weak(&extra->newest_cell, &cell->older, offset / bytes + 1)) {
    }
    return offset / bytes + 1;
}

static void make_idle(nmt_ticket ticket, uint32_t number)
{
    nmt_free_list_push(&nmt_site_extra_of(ticket)->idle_cells, number, link_of);
}

struct nmt_cell *nmt_cell_add(struct nmt_batch *batch, nmt_ticket ticket)
{
    uint32_t number = add_cell(batch, ticket);
    if (number == 0)
        return NULL;
    make_idle(ticket, number);
    return cell_numbered(number);
}

/* Returns its number, or 0 if there is no room. */
static uint32_t take_cell(struct nmt_stack_state *state, nmt_ticket ticket, enum nmt_cell_need need)
{
    struct nmt_site_extra *extra = nmt_site_extra_in(&nmt_site_extras, ticket);
    uint32_t number = extra != NULL ? nmt_free_list_pop(&extra->idle_cells, link_of) : 0;
    if (number != 0 || (need == NMT_CELL_IF_ROOM && nmt_cap_fullness() >= NMT_ROOM_FOR_ANY_STACK))
        return number;
    return add_cell(&state->cells, ticket);
}

/* False if the entry was empty. */
static bool put_back(struct nmt_stack_state *state, uint32_t place)
{
    uint64_t *entry = &state->cached_cells[place];
    if (*entry == 0 || (*entry & WAS_PUT_BACK) != 0)
        return false;
    const struct nmt_cell *cell = (struct nmt_cell *)((*entry ^ nmt_cell_tag(place)) %
                                                      (UINT64_C(1) << NMT_CELL_ADDRESS_BITS));
    *entry = (*entry ^ (uintptr_t)cell) | WAS_PUT_BACK;
    state->held_cells--;
    make_idle(nmt_load(&cell->ticket), nmt_load(&cell->link));
    return true;
}

static bool allow_one_more(struct nmt_stack_state *state)
{
    static _Atomic uint32_t extra_cells;
    if (LEAST_HELD + state->earned_cells >= MOST_HELD) {
        if (nmt_load(&extra_cells) >= MOST_EXTRA_HELD)
            return false;
        nmt_add(&extra_cells, 1);
    }
    state->earned_cells++;
    return true;
}

static void keep_within_allowance(struct nmt_stack_state *state, bool has_come_back)
{
    if (state->held_cells < LEAST_HELD + state->earned_cells ||
        (has_come_back && allow_one_more(state)))
        return;
    for (int tries = 0; tries < NMT_CACHED_CELLS; tries++)
        if (put_back(state, state->eviction_hand++ % NMT_CACHED_CELLS))
            return;
}

static struct nmt_cell *hold_cell(struct nmt_shard *shard, nmt_ticket ticket,
                                  enum nmt_cell_need need)
{
    struct nmt_stack_state *state = nmt_stack_state_of(shard);
    if (state == NULL)
        return NULL;
    shard->cached_cells = state->cached_cells;
    uint64_t *entry = &state->cached_cells[ticket % NMT_CACHED_CELLS];
    bool has_come_back = *entry == (nmt_cell_tag(ticket) | WAS_PUT_BACK);
    put_back(state, ticket % NMT_CACHED_CELLS);
    keep_within_allowance(state, has_come_back);
    uint32_t number = take_cell(state, ticket, need);
    if (number == 0)
        return NULL;
    nmt_store(link_of(number), number);
    state->held_cells++;
    nmt_signal_fence();
    *entry = nmt_cell_tag(ticket) ^ (uintptr_t)cell_numbered(number);
    return cell_numbered(number);
}

/* Whether the shard owns the site's narrow tally. If so, that is ready to change. */
static bool opens_narrow_tally(const struct nmt_shard *shard, struct nmt_site_record *site)
{
    uint32_t held = nmt_load(&site->mark_and_owner);
    if ((uint16_t)held != (uint16_t)shard->mark_and_owner)
        return false;
    if (held != shard->mark_and_owner) {
        struct nmt_cell wide = nmt_site_as_cell(site);
        nmt_mirror_store(&site->at_peak_bytes, (int32_t)nmt_tally_live_bytes(&wide.tally));
        nmt_mirror_store(&site->mark_and_owner, shard->mark_and_owner);
    }
    return true;
}

/* For a held cell that is full. It keeps its counts, and no shard takes it again. */
static NMT_COLD void retire_cell(struct nmt_stack_state *state, nmt_ticket ticket)
{
    state->cached_cells[ticket % NMT_CACHED_CELLS] = 0;
    state->held_cells--;
}

uint64_t nmt_site_count(struct nmt_shard *shard, nmt_ticket ticket, uint64_t bytes,
                        enum nmt_site_change change, enum nmt_cell_need need)
{
    for (;; retire_cell(shard->stacks, ticket)) {
        struct nmt_cell *cell;
        if (!nmt_cell_is_held(shard, ticket, &cell)) {
            struct nmt_site_record *site = nmt_site_record(ticket);
            if (bytes <= NMT_MAX_NARROW_BYTES && opens_narrow_tally(shard, site) &&
                nmt_narrow_tally_add(site, bytes, change))
                return (uint32_t)nmt_load(&site->allocated) + UINT64_C(1);
            if ((cell = hold_cell(shard, ticket, need)) == NULL)
                return 0;
        }
        nmt_tally_mark_peak(&cell->tally, &cell->peak_mark, shard->peak_mark);
        if (NMT_LIKELY(nmt_cell_count(cell, bytes, change)))
            return nmt_live(nmt_load(&cell->tally.allocated_blocks), 0) + 1;
    }
}
